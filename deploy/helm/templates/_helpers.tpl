{{- define "gpuwitness.name" -}}
{{- ternary .Release.Name (printf "%s-gpuwitness" .Release.Name) (contains "gpuwitness" .Release.Name) | trunc 50 | trimSuffix "-" -}}
{{- end -}}

{{/* "helm upgrade --reuse-values" hides this chart's defaults. Each file calls this, to fill in what was not there. */}}
{{- define "gpuwitness.completeValues" -}}
{{- if not (hasKey .Values "clusterLabels") -}}
{{- range $section, $defaults := .Files.Get "files/defaults.yaml" | fromYaml -}}
{{- if not (hasKey $.Values $section) }}{{ $_ := set $.Values $section $defaults }}{{ end -}}
{{- if kindIs "map" $defaults }}{{ range $key, $value := $defaults -}}
{{- if not (hasKey (get $.Values $section) $key) }}{{ $_ := set (get $.Values $section) $key $value }}{{ end -}}
{{- end }}{{ end -}}
{{- end -}}
{{- end -}}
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

{{- define "gpuwitness.agentPriority" -}}
{{- .Values.agent.priorityClassName | default (ternary .Values.devicePlugin.priorityClassName "" .Values.devicePlugin.enabled) -}}
{{- end -}}

{{/* The user's affinity, with one more demand in each term. A node without the Operator's label meets it. */}}
{{- define "gpuwitness.agentAffinity" -}}
{{- $affinity := deepCopy (.Values.agent.affinity | default dict) -}}
{{- if .Values.agent.stepAside -}}
{{- $demand := dict "key" "nvidia.com/gpu.deploy.client" "operator" "NotIn" "values" (list "paused-for-driver-upgrade" "paused-for-mig-change") -}}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- $terms := dig "nodeAffinity" $required "nodeSelectorTerms" list $affinity | default (list dict) -}}
{{- range $terms }}{{ $_ := set . "matchExpressions" (append (.matchExpressions | default list) $demand) }}{{ end -}}
{{- $affinity = mergeOverwrite $affinity (dict "nodeAffinity" (dict $required (dict "nodeSelectorTerms" $terms))) -}}
{{- end -}}
{{- toJson $affinity -}}
{{- end -}}

{{- define "gpuwitness.placement" -}}
{{- $values := deepCopy (get (first .).Values (last .)) -}}
{{- if eq (last .) "agent" -}}
{{- $_ := set $values "priorityClassName" (include "gpuwitness.agentPriority" (first .)) -}}
{{- $_ := set $values "affinity" (include "gpuwitness.agentAffinity" (first .) | fromJson) -}}
{{- end -}}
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
  {{- if contains "@" ($values.prometheus | default "") }}
  - {name: GPUWITNESS_PROMETHEUS, valueFrom: {secretKeyRef: {name: {{ include "gpuwitness.name" $root }}-gateway, key: prometheus}}}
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

{{- define "gpuwitness.reboots" -}}
{{- if ne (toString (dig "budget" 1 (.Values.remediate.settings | default dict))) "0" }}yes{{ end -}}
{{- end -}}

{{- define "gpuwitness.asksKured" -}}
{{- with .Values.remediate }}{{ if and .enabled .act (not .rebootCommand) (include "gpuwitness.reboots" $) (eq $.Values.agent.mode "host") }}yes{{ end }}{{ end -}}
{{- end -}}

{{- define "gpuwitness.agentFiles" -}}
{{- $agent := .Values.agent -}}
{{- $config := dict "listen" (printf ":%d" (int $agent.port)) "state-dir" "/var/lib/gpuwitness" -}}
{{- if and $agent.notifySecret (not $agent.hostNetwork) }}{{ $_ := set $config "node-url" "none" }}{{ end -}}
{{- if $agent.tokenSecret }}{{ $_ := set $config "token-file" "/etc/gpuwitness-token/token" }}{{ end -}}
{{- if eq $agent.mode "tenant" -}}
{{- $_ := set $config "kernel-log" "none" -}}
{{- else -}}
{{- $config = merge $config (dict "host-root" "/host" "kubelet-dir" "/kubelet" "kubernetes" true) -}}
{{- with $agent.driverRoot }}{{ $_ := set $config "driver-root" (printf "/host%s" .) }}{{ end -}}
{{- end -}}
{{- with .Values.devicePlugin }}{{ if .enabled -}}
{{- $config = merge $config (dict "device-plugin" true "device-list-strategy" (join "," .listStrategy)
      "device-id-strategy" .idStrategy "pass-device-specs" .passDeviceSpecs "mig-strategy" .migStrategy
      "toolkit-dir" .toolkitDir "replicas" .replicas "rename-shared" .renameShared "share-memory" .shareMemory) -}}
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

{{/* The Secret that holds the gateway's token; empty if it has none. */}}
{{- define "gpuwitness.tokenSecret" -}}
{{- .Values.gateway.tokenSecret | default (ternary (printf "%s-gateway" (include "gpuwitness.name" .)) "" .Values.gateway.requireToken) -}}
{{- end -}}

{{/* Takes a list of $ and the name of a template of rules, and fills it in as "gpuwitness rules" does. */}}
{{- define "gpuwitness.rules" -}}
{{- $values := (first .).Values -}}
{{- $cluster := "" }}{{ $quoted := "" }}{{ $same := "" }}{{ $kept := "" -}}
{{- range sortAlpha $values.clusterLabels -}}
{{- $cluster = printf "%s, %s" $cluster . -}}
{{- $quoted = printf "%s, %q" $quoted . -}}
{{- $same = printf "%s (eq .Labels.%s $labels.%s)" $same . . -}}
{{- end -}}
{{- range $values.prometheusRule.keepLabels }}{{ if not (has . $values.clusterLabels) }}{{ $kept = printf "%s, %s" $kept . }}{{ end }}{{ end -}}
{{- (first .).Files.Get (last .) | replace "@CLUSTER@" $cluster | replace "@QUOTED_CLUSTER@" $quoted
      | replace "@SAME_CLUSTER@" $same | replace "@KEPT@" $kept | replace "@RUNBOOK@" $values.prometheusRule.runbookUrl -}}
{{- end -}}

{{- define "gpuwitness.gatewayFiles" -}}
{{- $config := dict "listen" ":15134" "state-dir" "/var/lib/gpuwitness" -}}
{{- $_ := set $config "cluster-labels" (join "," .Values.clusterLabels | default "none") -}}
{{- /* An address with a password goes into the Secret. */ -}}
{{- with .Values.gateway.prometheus }}{{ if not (contains "@" .) }}{{ $_ := set $config "prometheus" . }}{{ end }}{{ end -}}
{{- if include "gpuwitness.tokenSecret" . }}{{ $_ := set $config "token-file" "/etc/gpuwitness-token/token" }}
{{- else }}{{ $_ := set $config "no-token" true }}{{ end -}}
{{- /* Only on the host's network can a node's page be reached by the node's name. */ -}}
{{- $_ := set $config "node-url" (ternary (printf "http://{node}:%d/" (int .Values.agent.port)) "none" .Values.agent.hostNetwork) -}}
{{- with .Values.gateway.ingress }}{{ if .host }}{{ $_ := set $config "fleet-url" (printf "%s://%s/" (ternary "http" "https" (empty .tlsSecret)) .host) }}{{ end }}{{ end -}}
{{- range $key, $value := .Values.gateway.settings }}{{ $_ := set $config $key $value }}{{ end -}}
config.yaml: |
  {{- toYaml $config | nindent 2 }}
{{- end -}}

{{/* The CronJob whose Job must succeed on a rebooted node; empty if there is none. */}}
{{- define "gpuwitness.testJob" -}}
{{- if .Values.remediate.verify.image }}{{ include "gpuwitness.name" . | trunc 45 }}-verify{{ else }}{{ .Values.remediate.testJob }}{{ end -}}
{{- end -}}

{{/* The taint's effect; empty if there is none. */}}
{{- define "gpuwitness.deviceTaint" -}}
{{- with .Values.remediate.deviceTaint }}{{ if ne . "none" }}{{ . }}{{ end }}{{ end -}}
{{- end -}}

{{- define "gpuwitness.remediateFiles" -}}
{{- $config := dict "listen" ":15135" "act" .Values.remediate.act -}}
{{- with include "gpuwitness.deviceTaint" . }}{{ $_ := set $config "device-taint" . }}{{ end -}}
{{- with .Values.remediate.rebootCommand }}{{ $_ := set $config "reboot-command" . }}{{ end -}}
{{- with include "gpuwitness.testJob" . }}{{ $_ := set $config "test-job" . }}{{ end -}}
{{- range $key, $value := .Values.remediate.settings }}{{ $_ := set $config $key $value }}{{ end -}}
config.yaml: |
  {{- toYaml $config | nindent 2 }}
{{- end -}}
