{{- $name := include "postern.webhook" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "postern.labels" . | nindent 4 }}
automountServiceAccountToken: false
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "postern.labels" . | nindent 4 }}
spec:
  selector: {{- include "postern.labels" . | nindent 4 }}
  ports: [{name: https, port: 443, targetPort: https}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "postern.labels" . | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- include "postern.labels" . | nindent 6 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "postern.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.webhook.replicas }}
  selector:
    matchLabels: {{- include "postern.labels" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "postern.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ $name }}
      {{- range $key, $value := pick .Values.webhook "imagePullSecrets" "nodeSelector" "tolerations" "priorityClassName" }}
      {{- if $value }}
      {{ $key }}: {{ toJson $value }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "postern.labels" . | nindent 14 }}
      containers:
        - name: webhook
          image: {{ .Values.image | quote }}
          command: [postern, inject]
          args:
            - --webhook=:8443
            - --tls-cert=/tls/tls.crt
            - --tls-key=/tls/tls.key
            - {{ print "--image=" .Values.image | quote }}
            - --default-user={{ int64 .Values.defaultUser }}
            - --await-scrape={{ int .Values.monitoring.awaitScrapeSeconds }}
            {{- range $teamName, $team := .Values.teams }}
            {{- range $team.namespaces | default (list $teamName) }}
            - --namespace={{ . }}{{ with include "postern.secrets" $team }}={{ . }}{{ end }}
            {{- end }}
            {{- else }}
            - --namespace=-
            {{- end }}
          ports: [{name: https, containerPort: 8443}]
          startupProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            periodSeconds: 1
            failureThreshold: 60
          readinessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {scheme: HTTPS, port: https, path: /healthz}
            timeoutSeconds: 5
          resources: {{ toJson .Values.webhook.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            runAsNonRoot: true
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
          volumeMounts: [{name: tls, mountPath: /tls, readOnly: true}]
      volumes:
        - name: tls
          secret:
            secretName: {{ $name }}
            items: [{key: tls.crt, path: tls.crt}, {key: tls.key, path: tls.key}]
