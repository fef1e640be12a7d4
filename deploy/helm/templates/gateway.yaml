{{- include "gpuwitness.completeValues" . -}}
{{- if .Values.gateway.enabled }}
{{- $gateway := .Values.gateway }}
{{- $it := list . "gateway" }}
{{- $name := printf "%s-gateway" (include "gpuwitness.name" .) }}
{{- $_ := required "gateway.notifySecret must name a Secret whose key 'notify' holds CHANNEL=URL" $gateway.notifySecret }}
{{- $makesToken := and $gateway.requireToken (not $gateway.tokenSecret) }}
{{- if or $makesToken (contains "@" $gateway.prometheus) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
data:
  {{- if $makesToken }}
  {{- /* An upgrade keeps the token. */}}
  token: {{ dig "data" "token" (randAlphaNum 40 | b64enc) (lookup "v1" "Secret" .Release.Namespace $name) | quote }}
  {{- end }}
  {{- if contains "@" $gateway.prometheus }}
  prometheus: {{ b64enc $gateway.prometheus | quote }}
  {{- end }}
---
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
data:
  {{- include "gpuwitness.gatewayFiles" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
spec:
  replicas: 1 # two would send every message twice
  strategy: {type: Recreate}
  selector:
    matchLabels:
      {{- include "gpuwitness.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "gpuwitness.selector" $it | fromYaml) ($gateway.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (print (include "gpuwitness.gatewayFiles" .) $gateway.prometheus | sha256sum)) ($gateway.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "gpuwitness.placement" $it | nindent 6 }}
      automountServiceAccountToken: false
      securityContext: {fsGroup: 65532}
      containers:
        - {{ include "gpuwitness.container" $it | indent 10 | trim }}
          args: [gateway]
          ports: [{name: http, containerPort: 15134}]
          securityContext:
            {{- include "gpuwitness.unprivileged" . | nindent 12 }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpuwitness, readOnly: true}
            - {name: state, mountPath: /var/lib/gpuwitness}
            {{- if include "gpuwitness.tokenSecret" . }}
            - {name: token, mountPath: /etc/gpuwitness-token, readOnly: true}
            {{- end }}
            {{- range $gateway.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        {{- if $gateway.persistence.enabled }}
        - {name: state, persistentVolumeClaim: {claimName: {{ $name }}}}
        {{- else }}
        - {name: state, emptyDir: {}}
        {{- end }}
        {{- with include "gpuwitness.tokenSecret" . }}
        - {name: token, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range $gateway.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
spec:
  selector:
    {{- include "gpuwitness.selector" $it | nindent 4 }}
  ports: [{name: http, port: 15134, targetPort: http}]
{{- if $gateway.persistence.enabled }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with $gateway.persistence.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources: {requests: {storage: {{ quote $gateway.persistence.size }}}}
{{- end }}
{{- end }}
