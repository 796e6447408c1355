{{- /* The certificate is made here, since the configurations need its CA in the same rendering. */}}
{{- $name := include "postern.webhook" . }}
{{- $host := printf "%s.%s.svc" $name .Release.Namespace }}
{{- $issuer := .Values.webhook.certificate.issuerRef }}
{{- $bundle := "" }}
{{- if $issuer }}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "postern.labels" . | nindent 4 }}
spec:
  secretName: {{ $name }}
  dnsNames: [{{ $host }}]
  issuerRef: {{ toJson $issuer }}
{{- else }}
{{- $data := (lookup "v1" "Secret" .Release.Namespace $name).data | default dict }}
{{- if not (hasKey $data "ca.key") }}
{{- $made := genCAWithKey "postern webhook CA" 7300 (genPrivateKey "ecdsa") }}
{{- $data = dict "ca.crt" (b64enc $made.Cert) "ca.key" (b64enc $made.Key) }}
{{- end }}
{{- $generation := int .Values.webhook.certificate.generation | toString | b64enc }}
{{- if ne (get $data "generation") $generation }}
{{- $ca := buildCustomCert (get $data "ca.crt") (get $data "ca.key") }}
{{- $made := genSignedCertWithKey $name nil (list $host) 3650 $ca (genPrivateKey "ecdsa") }}
{{- $data = merge (dict "tls.crt" (b64enc $made.Cert) "tls.key" (b64enc $made.Key) "generation" $generation) $data }}
{{- end }}
{{- $bundle = get $data "ca.crt" }}
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "postern.labels" . | nindent 4 }}
data: {{- toYaml $data | nindent 2 }}
{{- end }}

{{- $isInjected := "has(oldObject.spec.initContainers) && oldObject.spec.initContainers.exists(c, c.name == 'postern-rules')" }}
{{- range $kind, $path := dict "Mutating" "/mutate" "Validating" "/validate" }}
{{- $client := include "postern.client" (dict "root" $ "path" $path "bundle" $bundle) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata:
  name: {{ $name }}
  labels: {{- include "postern.labels" $ | nindent 4 }}
  {{- if $issuer }}
  annotations:
    cert-manager.io/inject-ca-from: {{ $.Release.Namespace }}/{{ $name }}
  {{- end }}
webhooks:
  - name: namespaces.postern.internal
    {{- $client | nindent 4 }}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
    namespaceSelector: {matchLabels: {postern: enabled}}
    matchConditions:
      - name: not-the-webhook-itself
        expression: >-
          request.namespace != '{{ $.Release.Namespace }}' ||
          !has(object.spec.serviceAccountName) || object.spec.serviceAccountName != '{{ $name }}'
  - name: pods.postern.internal
    {{- $client | nindent 4 }}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
    objectSelector: {matchLabels: {postern: enabled}}
  # This goes by the sidecar, since a label can be taken off.
  - name: ephemeral.postern.internal
    {{- $client | nindent 4 }}
    rules:
      - {apiGroups: [""], apiVersions: [v1], resources: [pods/ephemeralcontainers], operations: [UPDATE]}
    matchConditions:
      - {name: has-the-sidecar, expression: {{ quote $isInjected }}}
  {{- if eq $kind "Mutating" }}
  # Hands the label of a Job or the like on to its pods.
  - name: templates.postern.internal
    {{- $client | nindent 4 }}
    rules:
      - apiGroups: ["", apps, batch]
        apiVersions: [v1]
        resources: [deployments, statefulsets, daemonsets, replicasets, replicationcontrollers, jobs, cronjobs]
        operations: [CREATE, UPDATE]
    objectSelector: {matchLabels: {postern: enabled}}
  {{- else }}
  # Only the two changes that matter come here, so an outage holds up no other.
  - name: updates.postern.internal
    {{- $client | nindent 4 }}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [UPDATE]}]
    matchConditions:
      - name: gains-the-label-or-changes-the-sidecar
        expression: >-
          {{ $isInjected }}
          ? object.spec.initContainers.map(c, c.image) != oldObject.spec.initContainers.map(c, c.image)
          : [object, oldObject].map(pod, has(pod.metadata.labels) && has(pod.metadata.labels.postern)
          && pod.metadata.labels.postern == 'enabled') == [true, false]
  {{- end }}
{{- end }}
