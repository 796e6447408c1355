{{- define "postern.labels" -}}
app.kubernetes.io/name: postern
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "postern.webhook" -}}
{{ .Release.Name | trunc 50 | trimSuffix "-" }}-webhook
{{- end }}

{{/* The Secrets of a team, separated by commas. */}}
{{- define "postern.secrets" -}}
{{- $names := .secrets | default list }}
{{- range .credentials }}
{{- if .secret }}{{ $names = append $names .secret.name }}{{ end }}
{{- end }}
{{- $names | uniq | sortAlpha | join "," }}
{{- end }}

{{/* A team's postern.yaml. Takes a dict of root, name and team. */}}
{{- define "postern.config" -}}
{{- $config := dict "policy" "/policy" "identity" "proc" "workload_name" .name }}
{{- $_ := set $config "ca" (dict "cert" "/ca/tls.crt" "key" "/ca/tls.key") }}
{{- $_ = set $config "listen" (dict "explicit" "off") }}
{{- $config = mergeOverwrite $config (deepCopy .root.Values.config) (.team.config | default dict | deepCopy) }}
{{- $credentials := dict }}
{{- range $name, $given := .team.credentials }}
{{- $credential := omit $given "secret" }}
{{- with $given.secret }}
{{- $_ = set $credential "from" (dict "file" (printf "/secrets/%s/%s" .name .key)) }}
{{- end }}
{{- $_ = set $credentials $name $credential }}
{{- end }}
{{- if $credentials }}{{ $_ = set $config "credentials" $credentials }}{{ end }}
{{- toYaml $config }}
{{- end }}

{{/* What `postern env --sidecar` prints for a team, with git's settings in the sidecar's file. */}}
{{- define "postern.env" -}}
{{- $env := dict "APT_CONFIG" "/etc/postern/apt.conf" }}
{{- range list "SSL_CERT_FILE" "CURL_CA_BUNDLE" "REQUESTS_CA_BUNDLE" "GIT_SSL_CAINFO" "AWS_CA_BUNDLE" "CARGO_HTTP_CAINFO" "npm_config_cafile" "GRPC_DEFAULT_SSL_ROOTS_FILE_PATH" }}
{{- $_ := set $env . "/etc/postern/bundle.pem" }}
{{- end }}
{{- range list "NODE_EXTRA_CA_CERTS" "CODEX_CA_CERTIFICATE" }}
{{- $_ := set $env . "/etc/postern/ca.crt" }}
{{- end }}
{{- range $name, $credential := .credentials }}
{{- $variables := list (regexReplaceAll "^([0-9])" (replace "-" "_" $name) "_${1}") }}
{{- if and (kindIs "map" $credential.from) (hasKey $credential.from "aws") }}
{{- $variables = concat $variables (list "AWS_ACCESS_KEY_ID" "AWS_SECRET_ACCESS_KEY") }}
{{- end }}
{{- range $variables }}
{{- if not (hasKey $env .) }}{{ $_ := set $env . (print "postern-secret-" $name) }}{{ end }}
{{- end }}
{{- $env = merge $env (dict "GIT_CONFIG_COUNT" "1" "GIT_CONFIG_KEY_0" "include.path" "GIT_CONFIG_VALUE_0" "/etc/postern/gitconfig") }}
{{- end }}
{{- toYaml (mergeOverwrite $env (.env | default dict)) }}
{{- end }}

{{/* What all entries of the two webhook configurations share. Takes root, path and bundle. */}}
{{- define "postern.client" -}}
admissionReviewVersions: [v1]
sideEffects: None
failurePolicy: Fail
timeoutSeconds: {{ .root.Values.webhook.timeoutSeconds }}
{{- if eq .path "/mutate" }}
reinvocationPolicy: IfNeeded
{{- end }}
clientConfig:
  service:
    namespace: {{ .root.Release.Namespace | quote }}
    name: {{ include "postern.webhook" .root | quote }}
    path: {{ .path }}
  {{- with .bundle }}
  caBundle: {{ . }}
  {{- end }}
{{- end }}
