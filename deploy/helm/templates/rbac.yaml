{{- include "gpuwitness.completeValues" . -}}
{{- if and .Values.agent.enabled (eq .Values.agent.mode "host") }}
{{- $name := include "gpuwitness.name" . }}
{{- $unique := ternary $name (printf "%s-%s" .Release.Namespace $name) (eq .Release.Namespace $name) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "gpuwitness.metadata" (list . "agent") | nindent 2 }}
{{- if .Values.rbac.create }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: {{ $unique }}}
rules:
  - {apiGroups: [""], resources: [nodes/status], verbs: [get, patch]} # conditions
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [get]} # owners
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list]} # which GPU a DRA device is
  {{- if .Values.rbac.openShift }}
  - {apiGroups: [security.openshift.io], resources: [securitycontextconstraints], resourceNames: [privileged], verbs: [use]}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: {{ $unique }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $unique }}}
subjects: [{kind: ServiceAccount, name: {{ $name }}, namespace: {{ quote .Release.Namespace }}}]
{{- end }}
{{- /* Before 1.30, a pod's token does not name its node. */}}
{{- $canEnforce := and .Values.rbac.create (semverCompare ">=1.30-0" .Capabilities.KubeVersion.Version) }}
{{- if ternary $canEnforce .Values.rbac.ownNodeOnly (eq (toString .Values.rbac.ownNodeOnly) "auto") }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: {{ $unique }}}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}]
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:{{ .Release.Namespace }}:{{ $name }}'
  validations:
    - expression: request.userInfo.extra['authentication.kubernetes.io/node-name'][0] == object.metadata.name
      message: a gpuwitness agent may change only its own node
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: {{ $unique }}}
spec: {policyName: {{ $unique }}, validationActions: [Deny]}
{{- end }}
{{- end }}
