{{- include "gpuwitness.completeValues" . -}}
{{- if and .Values.remediate.enabled .Values.remediate.verify.image }}
{{- $values := .Values.remediate.verify }}
{{- if not (and .Values.agent.enabled (eq .Values.agent.mode "host")) }}
{{- fail "remediate.verify needs the agent with agent.mode=host, which it tells the result" }}
{{- end }}
{{- if .Values.remediate.testJob }}{{ fail "give remediate.verify.image or remediate.testJob, and not both" }}{{ end }}
{{- if not $values.command }}{{ fail "remediate.verify needs a command, such as [./gpu_burn, \"300\"]" }}{{ end }}
# It never runs by itself. The controller makes a Job of it for each node that it has rebooted.
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "gpuwitness.testJob" . }}
  namespace: {{ quote .Release.Namespace }}
spec:
  suspend: true
  schedule: "0 0 30 2 *"
  jobTemplate:
    spec:
      backoffLimit: 0
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          enableServiceLinks: false
          tolerations: [{operator: Exists}]
          {{- with .Values.image.pullSecrets }}
          imagePullSecrets: {{ toJson . }}
          {{- end }}
          {{- with $values.runtimeClassName }}
          runtimeClassName: {{ quote . }}
          {{- end }}
          initContainers:
            - name: program
              image: {{ printf "%s:%s" .Values.image.repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
              imagePullPolicy: {{ .Values.image.pullPolicy }}
              args: [--copy-program-to, /gpuwitness/gpuwitness]
              securityContext:
                {{- include "gpuwitness.unprivileged" . | nindent 16 }}
              volumeMounts: [{name: program, mountPath: /gpuwitness}]
          containers:
            - name: verify
              image: {{ quote $values.image }}
              command: {{ concat (list "/gpuwitness/gpuwitness" "verify" "--") $values.command | toJson }}
              # It asks the kubelet for no GPU, since those that wait for this test are not on offer.
              env:
                - {name: GPUWITNESS_CONFIG, value: /etc/gpuwitness/config.yaml}
                - {name: NVIDIA_VISIBLE_DEVICES, value: all}
                - {name: NVIDIA_DRIVER_CAPABILITIES, value: "compute,utility"}
                {{- range $values.env }}
                - {{ toJson . }}
                {{- end }}
              securityContext: {privileged: true, runAsUser: 0} # as the agent, for the kernel log
              volumeMounts:
                - {name: program, mountPath: /gpuwitness, readOnly: true}
                - {name: config, mountPath: /etc/gpuwitness, readOnly: true}
                - {name: state, mountPath: /var/lib/gpuwitness, readOnly: true}
                - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
                - {name: shared-memory, mountPath: /dev/shm}
          volumes:
            - {name: program, emptyDir: {}}
            - {name: config, configMap: {name: {{ include "gpuwitness.name" . }}}}
            - {name: state, hostPath: {path: {{ quote .Values.agent.stateDir }}}}
            - {name: host, hostPath: {path: /}}
            - {name: shared-memory, emptyDir: {medium: Memory}}
{{- end }}
