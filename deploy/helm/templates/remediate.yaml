{{- include "gpuwitness.completeValues" . -}}
{{- if .Values.remediate.enabled }}
{{- if and .Values.remediate.act (include "gpuwitness.reboots" .) (not .Values.remediate.rebootCommand) (not (include "gpuwitness.asksKured" .)) }}
{{- fail "remediate.act needs someone to ask for the reboot: the agent with agent.mode=host, or remediate.rebootCommand" }}
{{- end }}
{{- if hasKey (.Values.remediate.settings | default dict) "device-taint" }}
{{- fail "remediate.settings cannot hold device-taint, as the controller needs rights for it; set remediate.deviceTaint" }}
{{- end }}
{{- $values := .Values.remediate }}
{{- $it := list . "remediate" }}
{{- $name := printf "%s-remediate" (include "gpuwitness.name" .) }}
{{- $unique := printf "%s-%s" .Release.Namespace $name }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
data:
  {{- include "gpuwitness.remediateFiles" . | nindent 2 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
spec:
  replicas: 1
  selector:
    matchLabels:
      {{- include "gpuwitness.selector" $it | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "gpuwitness.selector" $it | fromYaml) ($values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "gpuwitness.remediateFiles" . | sha256sum)) ($values.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "gpuwitness.placement" $it | nindent 6 }}
      serviceAccountName: {{ $name }}
      hostNetwork: {{ $values.hostNetwork }}
      containers:
        - {{ include "gpuwitness.container" $it | indent 10 | trim }}
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
          args: [remediate]
          ports: [{name: http, containerPort: 15135}]
          securityContext:
            {{- include "gpuwitness.unprivileged" . | nindent 12 }}
          volumeMounts: {{ concat (list (dict "name" "config" "mountPath" "/etc/gpuwitness" "readOnly" true)) $values.volumeMounts | toJson }}
      volumes: {{ concat (list (dict "name" "config" "configMap" (dict "name" $name))) $values.volumes | toJson }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "gpuwitness.selector" $it | nindent 4 }}
  ports: [{name: http, port: 15135, targetPort: http}]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
{{- if .Values.rbac.create }}
---
# A dry run has no right to change anything.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $unique }}}
rules:
  - {apiGroups: [""], resources: [nodes, pods], verbs: [list]}
  {{- if include "gpuwitness.deviceTaint" . }}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list]}
  - {apiGroups: [resource.k8s.io], resources: [devicetaintrules], verbs: [list{{ if $values.act }}, create, delete{{ end }}]}
  {{- end }}
  {{- if $values.act }}
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $unique }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $unique }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
{{- if $values.act }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update]}
  {{- with include "gpuwitness.testJob" . }}
  - {apiGroups: [batch], resources: [cronjobs], resourceNames: [{{ quote . }}], verbs: [get]}
  - {apiGroups: [batch], resources: [jobs], verbs: [get, create]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
{{- end }}
{{- end }}
{{- end }}
