{{- include "gpuwitness.completeValues" . -}}
{{- $name := include "gpuwitness.name" . }}
{{- with .Values.gateway.ingress }}{{ if and .host $.Values.gateway.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  {{- include "gpuwitness.metadata" (list $ "gateway") | nindent 2 }}
  annotations: {{ toJson (.annotations | default dict) }}
spec:
  {{- with .className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  {{- if .tlsSecret }}
  tls: [{hosts: [{{ quote .host }}], secretName: {{ quote .tlsSecret }}}]
  {{- end }}
  rules:
    - host: {{ quote .host }}
      http:
        paths: [{path: /, pathType: Prefix, backend: {service: {name: {{ $name }}-gateway, port: {name: http}}}}]
{{- end }}{{ end }}
{{- with .Values.networkPolicy }}{{ if .enabled }}
{{- /* To Kubernetes, an empty list means everyone. */}}
{{- if not .from }}{{ fail "networkPolicy.from must name who may reach the pods: Prometheus, Alertmanager and any ingress controller" }}{{ end }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $name }}
  namespace: {{ quote $.Release.Namespace }}
spec:
  podSelector:
    matchLabels: {app.kubernetes.io/name: gpuwitness, app.kubernetes.io/instance: {{ quote $.Release.Name }}}
  policyTypes: [Ingress]
  ingress: [{from: {{ toJson .from }}, ports: [{port: http}]}]
{{- end }}{{ end }}
