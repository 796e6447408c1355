{{- if ne (empty .Values.ca.cert) (empty .Values.ca.key) }}
{{- fail "ca.cert and ca.key go together" }}
{{- end }}
{{- $owners := dict }}
{{- range $name, $team := .Values.teams }}
{{- range $namespace := $team.namespaces | default (list $name) }}
{{- if hasKey $owners $namespace }}
{{- fail (printf "the namespace %s belongs to both %s and %s" $namespace (get $owners $namespace) $name) }}
{{- end }}
{{- $_ := set $owners $namespace $name }}
{{- $config := include "postern.config" (dict "root" $ "name" $name "team" $team) }}
{{- $policy := ternary $team.policy (toYaml $team.policy) (kindIs "string" $team.policy) }}
{{- range $map, $data := dict
  "postern-config" (merge (dict "postern.yaml" $config) ($team.files | default dict) $.Values.files)
  "postern-policy" (dict "policy.yaml" $policy)
  "postern-env" (include "postern.env" $team | fromYaml) }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $map }}
  namespace: {{ $namespace | quote }}
  labels: {{- include "postern.labels" $ | nindent 4 }}
data: {{ toJson $data }}
{{- end }}
{{- if $.Values.ca.create }}
{{- $ca := (lookup "v1" "Secret" $namespace "postern-ca").data }}
{{- if $.Values.ca.cert }}
{{- $ca = dict "tls.crt" (b64enc $.Values.ca.cert) "tls.key" (b64enc $.Values.ca.key) }}
{{- else if not $ca }}
{{- $made := genCAWithKey (printf "postern %s" $namespace | trunc 64) 3650 (genPrivateKey "ecdsa") }}
{{- $ca = dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) }}
{{- end }}
---
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: postern-ca
  namespace: {{ $namespace | quote }}
  labels: {{- include "postern.labels" $ | nindent 4 }}
data: {{- toYaml $ca | nindent 2 }}
{{- end }}
{{- end }}
{{- end }}
