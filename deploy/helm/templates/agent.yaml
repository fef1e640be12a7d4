{{- include "gpuwitness.completeValues" . -}}
{{- $host := eq .Values.agent.mode "host" }}
{{- with .Values.devicePlugin }}
{{- if and .enabled (not (and $host $.Values.agent.enabled)) }}
{{- fail "devicePlugin.enabled needs the agent with agent.mode=host, as it writes to the kubelet's folder" }}
{{- end }}
{{- if and .shareMemory (or (gt (int .replicas) 1) (ne .migStrategy "none")) }}
{{- fail "devicePlugin.shareMemory cannot go with replicas or a migStrategy; choose one" }}
{{- end }}
{{- end }}
{{- range $key, $value := dict "listen" "agent.port" "state-dir" "agent.stateDir" "kubelet-dir" "agent.kubeletDir" "device-plugin" "devicePlugin.enabled" }}
{{- if hasKey ($.Values.agent.settings | default dict) $key }}
{{- fail (printf "agent.settings cannot hold %s, as the pod must match it; set %s" $key $value) }}
{{- end }}
{{- end }}
{{- if .Values.agent.enabled }}
{{- $agent := .Values.agent }}
{{- $it := list . "agent" }}
{{- $name := include "gpuwitness.name" . }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
data:
  {{- include "gpuwitness.agentFiles" . | trim | nindent 2 }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "gpuwitness.selector" $it | nindent 6 }}
  # Two agents on one node would share the ledger and the kubelet's resource.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}
  template:
    metadata:
      labels:
        {{- merge (include "gpuwitness.selector" $it | fromYaml) ($agent.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        {{- merge (dict "checksum/config" (include "gpuwitness.agentFiles" . | sha256sum)) ($agent.podAnnotations | default dict) | toYaml | nindent 8 }}
    spec:
      {{- include "gpuwitness.placement" $it | nindent 6 }}
      {{- if $host }}
      serviceAccountName: {{ $name }}
      hostPID: {{ $agent.hostPID }}
      {{- if $agent.hostNetwork }}
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
      {{- else }}
      automountServiceAccountToken: false
      {{- end }}
      containers:
        - {{ include "gpuwitness.container" $it | indent 10 | trim }}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            {{- if $host }}
            # NVIDIA's runtime refuses to start a container while a GPU is lost, so it must have no part in this one.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
            {{- else }}
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
            {{- end }}
          args: [run]
          ports: [{name: http, containerPort: {{ $agent.port }}}]
          securityContext:
            {{- if $host }}
            # Nothing less opens /dev/kmsg and /dev/nvidia*: CAP_SYSLOG does not lift the container's device rules.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
            {{- else }}
            {{- include "gpuwitness.unprivileged" . | nindent 12 }}
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /etc/gpuwitness, readOnly: true}
            - {name: state, mountPath: /var/lib/gpuwitness}
            {{- if $host }}
            # A driver container mounts its root after this pod has started, and anew at each upgrade.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: pod-resources, mountPath: /kubelet/pod-resources, readOnly: true}
            {{- end }}
            {{- if .Values.devicePlugin.enabled }}
            - {name: device-plugins, mountPath: /kubelet/device-plugins}
            - {name: cdi, mountPath: /host/run/cdi} # nvidia-ctk runs inside /host, and writes here
            - {name: plugins-registry, mountPath: /kubelet/plugins_registry, readOnly: true}
            {{- end }}
            {{- if include "gpuwitness.asksKured" . }}
            - {name: kured, mountPath: /kured}
            {{- end }}
            {{- if $agent.tokenSecret }}
            - {name: token, mountPath: /etc/gpuwitness-token, readOnly: true}
            {{- end }}
            {{- range $agent.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        {{- with $agent.tokenSecret }}
        - {name: token, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- range $agent.volumes }}
        - {{ toJson . }}
        {{- end }}
        {{- if include "gpuwitness.asksKured" . }}
        - {name: kured, hostPath: {path: {{ dir .Values.remediate.kuredSentinel | quote }}}}
        {{- end }}
        - {name: config, configMap: {name: {{ $name }}}}
        {{- if $host }}
        - {name: state, hostPath: {path: {{ quote $agent.stateDir }}, type: DirectoryOrCreate}}
        - {name: host, hostPath: {path: /}}
        - {name: pod-resources, hostPath: {path: {{ printf "%s/pod-resources" $agent.kubeletDir | quote }}, type: DirectoryOrCreate}}
        {{- else }}
        - {name: state, emptyDir: {}}
        {{- end }}
        {{- if .Values.devicePlugin.enabled }}
        - {name: device-plugins, hostPath: {path: {{ quote .Values.devicePlugin.socketDir }}, type: DirectoryOrCreate}}
        - {name: cdi, hostPath: {path: /run/cdi, type: DirectoryOrCreate}}
        - {name: plugins-registry, hostPath: {path: {{ printf "%s/plugins_registry" $agent.kubeletDir | quote }}, type: DirectoryOrCreate}}
        {{- end }}
{{- if and (hasPrefix "system-" (include "gpuwitness.agentPriority" .)) (contains "gke" .Capabilities.KubeVersion.Version) }}
---
# GKE admits pods of a system priority only where a quota names it.
apiVersion: v1
kind: ResourceQuota
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
spec:
  hard: {pods: "100000"}
  scopeSelector:
    matchExpressions: [{scopeName: PriorityClass, operator: In, values: [{{ include "gpuwitness.agentPriority" . }}]}]
{{- end }}
---
apiVersion: v1
kind: Service
metadata:
  {{- include "gpuwitness.metadata" $it | nindent 2 }}
spec:
  clusterIP: None
  selector:
    {{- include "gpuwitness.selector" $it | nindent 4 }}
  ports: [{name: http, port: {{ $agent.port }}, targetPort: http}]
{{- end }}
