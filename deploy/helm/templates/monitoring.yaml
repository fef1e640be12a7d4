{{- include "gpuwitness.completeValues" . -}}
{{- $ours := dict "app.kubernetes.io/name" "gpuwitness" "app.kubernetes.io/instance" .Release.Name }}
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ include "gpuwitness.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge dict (.Values.serviceMonitor.labels | default dict) $ours | toJson }}
spec:
  selector: {matchLabels: {{ toJson $ours }}}
  endpoints:
    - port: http
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: {{ .Values.serviceMonitor.honorLabels }}
      {{- range $key := list "relabelings" "metricRelabelings" }}
      {{- with get $.Values.serviceMonitor $key }}
      {{ $key }}: {{ toJson . }}
      {{- end }}
      {{- end }}
{{- end }}
{{- if or .Values.prometheusRule.enabled .Values.prometheusRule.dcgm }}
{{- $groups := (include "gpuwitness.rules" (list . "files/rules.yml") | fromYaml).groups }}
{{- if .Values.prometheusRule.dcgm }}
{{- $groups = concat $groups (include "gpuwitness.rules" (list . "files/dcgm-rules.yml") | fromYaml).groups }}
{{- end }}
{{- $added := merge dict (.Values.prometheusRule.alertLabels | default dict) (dict "namespace" .Release.Namespace) }}
{{- range $groups }}{{ range .rules }}{{ if .alert }}
{{- $_ := mergeOverwrite .labels $added }}
{{- if not $.Values.prometheusRule.runbookUrl }}{{ $_ := unset .annotations "runbook_url" }}{{ end }}
{{- end }}{{ end }}{{ end }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "gpuwitness.name" . }}
  namespace: {{ quote .Release.Namespace }}
  labels: {{ merge dict (.Values.prometheusRule.labels | default dict) $ours | toJson }}
spec:
  groups:
    {{- toYaml $groups | nindent 4 }}
{{- end }}
{{- with .Values.dashboard }}{{ if .enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "gpuwitness.name" $ }}-dashboard
  namespace: {{ quote $.Release.Namespace }}
  labels: {{ merge dict (.labels | default dict) $ours | toJson }}
data:
  gpuwitness.json: {{ $.Files.Get "files/dashboard.json" | toJson }}
{{- end }}{{ end }}
