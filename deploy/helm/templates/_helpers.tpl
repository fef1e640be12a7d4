{{- define "gpuwitness.name" -}}
{{- ternary .Release.Name (printf "%s-gpuwitness" .Release.Name) (contains "gpuwitness" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* The next three take a list of $ and "agent", "gateway" or "remediate". */}}
{{- define "gpuwitness.selector" -}}
app.kubernetes.io/name: gpuwitness
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end -}}

{{- define "gpuwitness.metadata" -}}
name: {{ include "gpuwitness.name" (first .) }}{{ ternary "" (printf "-%s" (last .)) (eq (last .) "agent") }}
namespace: {{ (first .).Release.Namespace | quote }}
labels:
  {{- include "gpuwitness.selector" . | nindent 2 }}
{{- end -}}

{{- define "gpuwitness.placement" -}}
{{- $values := get (first .).Values (last .) -}}
enableServiceLinks: false
{{- with (first .).Values.image.pullSecrets }}
imagePullSecrets: {{ toJson . }}
{{- end }}
{{- range $key := list "nodeSelector" "tolerations" "affinity" "priorityClassName" "runtimeClassName" }}
{{- with get $values $key }}
{{ $key }}: {{ toJson . }}
{{- end }}
{{- end }}
{{- end -}}

{{- define "gpuwitness.container" -}}
{{- $root := first . -}}
{{- $values := get $root.Values (last .) -}}
name: {{ last . }}
image: {{ printf "%s:%s" $root.Values.image.repository ($root.Values.image.tag | default $root.Chart.AppVersion) | quote }}
imagePullPolicy: {{ $root.Values.image.pullPolicy }}
resources: {{ toJson ($values.resources | default dict) }}
readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 10}
env:
  - {name: GPUWITNESS_CONFIG, value: /etc/gpuwitness/config.yaml}
  {{- with $values.notifySecret }}
  - {name: GPUWITNESS_NOTIFY, valueFrom: {secretKeyRef: {name: {{ quote . }}, key: notify}}}
  {{- end }}
  {{- range $values.env }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}

{{- define "gpuwitness.unprivileged" -}}
runAsNonRoot: true
runAsUser: 65532
runAsGroup: 65532
readOnlyRootFilesystem: true
allowPrivilegeEscalation: false
capabilities: {drop: [ALL]}
seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{- define "gpuwitness.asksKured" -}}
{{- with .Values.remediate }}{{ if and .enabled .act (not .rebootCommand) (eq $.Values.agent.mode "host") }}yes{{ end }}{{ end -}}
{{- end -}}

{{- define "gpuwitness.agentFiles" -}}
{{- $agent := .Values.agent -}}
{{- $config := dict "listen" (printf ":%d" (int $agent.port)) "state-dir" "/var/lib/gpuwitness" -}}
{{- if eq $agent.mode "tenant" -}}
{{- $_ := set $config "kernel-log" "none" -}}
{{- else -}}
{{- $config = merge $config (dict "host-root" "/host" "kubelet-dir" "/kubelet" "kubernetes" true) -}}
{{- with $agent.driverRoot }}{{ $_ := set $config "driver-root" (printf "/host%s" .) }}{{ end -}}
{{- end -}}
{{- with .Values.devicePlugin }}{{ if .enabled -}}
{{- $config = merge $config (dict "device-plugin" true "device-list-strategy" (join "," .listStrategy)
      "device-id-strategy" .idStrategy "pass-device-specs" .passDeviceSpecs "mig-strategy" .migStrategy
      "replicas" .replicas "rename-shared" .renameShared "share-memory" .shareMemory) -}}
{{- end }}{{ end -}}
{{- if include "gpuwitness.asksKured" . }}{{ $_ := set $config "reboot-file" (printf "/kured/%s" (base .Values.remediate.kuredSentinel)) }}{{ end -}}
{{- range $key := list "policy" "profile" }}
{{- with get $agent $key }}
{{- $_ := set $config $key (printf "/etc/gpuwitness/%s.json" $key) }}
{{ $key }}.json: {{ toJson . | quote }}
{{- end }}
{{- end }}
{{- range $key, $value := $agent.settings }}{{ $_ := set $config $key $value }}{{ end }}
config.yaml: |
  {{- toYaml $config | nindent 2 }}
{{- end -}}

{{- define "gpuwitness.gatewayFiles" -}}
{{- $config := dict "listen" ":15134" "state-dir" "/var/lib/gpuwitness" -}}
{{- with .Values.gateway.prometheus }}{{ $_ := set $config "prometheus" . }}{{ end -}}
{{- if .Values.gateway.tokenSecret }}{{ $_ := set $config "token-file" "/etc/gpuwitness-token/token" }}{{ end -}}
{{- range $key, $value := .Values.gateway.settings }}{{ $_ := set $config $key $value }}{{ end -}}
config.yaml: |
  {{- toYaml $config | nindent 2 }}
{{- end -}}

{{- define "gpuwitness.remediateFiles" -}}
{{- $config := dict "listen" ":15135" "act" .Values.remediate.act -}}
{{- with .Values.remediate.rebootCommand }}{{ $_ := set $config "reboot-command" . }}{{ end -}}
{{- with .Values.remediate.testJob }}{{ $_ := set $config "test-job" . }}{{ end -}}
{{- range $key, $value := .Values.remediate.settings }}{{ $_ := set $config $key $value }}{{ end -}}
config.yaml: |
  {{- toYaml $config | nindent 2 }}
{{- end -}}
