# Made from deploy/helm by ./dev chart. Replace localhost/gpuwitness with the place to which you pushed the image.
# It only observes; docs/kubernetes.md has the rest.
apiVersion: v1
kind: Namespace
metadata:
  name: gpuwitness
  labels:
    pod-security.kubernetes.io/enforce: privileged
---
# Source: gpuwitness/templates/rbac.yaml
apiVersion: v1
kind: ServiceAccount
metadata:
  name: gpuwitness
  namespace: "gpuwitness"
  labels:
    app.kubernetes.io/name: gpuwitness
    app.kubernetes.io/instance: "gpuwitness"
    app.kubernetes.io/component: agent
---
# Source: gpuwitness/templates/agent.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: gpuwitness
  namespace: "gpuwitness"
  labels:
    app.kubernetes.io/name: gpuwitness
    app.kubernetes.io/instance: "gpuwitness"
    app.kubernetes.io/component: agent
data:
  config.yaml: |
    host-root: /host
    kubelet-dir: /kubelet
    kubernetes: true
    listen: :15133
    state-dir: /var/lib/gpuwitness
---
# Source: gpuwitness/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: gpuwitness}
rules:
  - {apiGroups: [""], resources: [nodes/status], verbs: [get, patch]} # conditions
  - {apiGroups: [""], resources: [events], verbs: [create]}
  - {apiGroups: [""], resources: [pods], verbs: [get]} # owners
  - {apiGroups: [apps], resources: [replicasets], verbs: [get]}
  - {apiGroups: [resource.k8s.io], resources: [resourceslices], verbs: [list]} # which GPU a DRA device is
---
# Source: gpuwitness/templates/rbac.yaml
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: gpuwitness}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: gpuwitness}
subjects: [{kind: ServiceAccount, name: gpuwitness, namespace: "gpuwitness"}]
---
# Source: gpuwitness/templates/agent.yaml
apiVersion: v1
kind: Service
metadata:
  name: gpuwitness
  namespace: "gpuwitness"
  labels:
    app.kubernetes.io/name: gpuwitness
    app.kubernetes.io/instance: "gpuwitness"
    app.kubernetes.io/component: agent
spec:
  clusterIP: None
  selector:
    app.kubernetes.io/name: gpuwitness
    app.kubernetes.io/instance: "gpuwitness"
    app.kubernetes.io/component: agent
  ports: [{name: http, port: 15133, targetPort: http}]
---
# Source: gpuwitness/templates/agent.yaml
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gpuwitness
  namespace: "gpuwitness"
  labels:
    app.kubernetes.io/name: gpuwitness
    app.kubernetes.io/instance: "gpuwitness"
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gpuwitness
      app.kubernetes.io/instance: "gpuwitness"
      app.kubernetes.io/component: agent
  # Two agents on one node would share the ledger and the kubelet's resource.
  updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0, maxUnavailable: 10%}}
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/instance: gpuwitness
        app.kubernetes.io/name: gpuwitness
      annotations:
        checksum/config: 11d382114acc12a5ba66f7f9427af06e600d5d45096a8f89f59b1283a36c84e9
    spec:
      enableServiceLinks: false
      tolerations: [{"operator":"Exists"}]
      affinity: {"nodeAffinity":{"requiredDuringSchedulingIgnoredDuringExecution":{"nodeSelectorTerms":[{"matchExpressions":[{"key":"nvidia.com/gpu.deploy.client","operator":"NotIn","values":["paused-for-driver-upgrade","paused-for-mig-change"]}]}]}}}
      serviceAccountName: gpuwitness
      hostPID: false
      containers:
        - name: agent
          image: "localhost/gpuwitness:0.1.0"
          imagePullPolicy: IfNotPresent
          resources: {"limits":{"memory":"512Mi"},"requests":{"cpu":"50m","memory":"64Mi"}}
          readinessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
          livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 30, timeoutSeconds: 10}
          env:
            - {name: GPUWITNESS_CONFIG, value: /etc/gpuwitness/config.yaml}
            - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
            # NVIDIA's runtime refuses to start a container while a GPU is lost, so it must have no part in this one.
            - {name: NVIDIA_VISIBLE_DEVICES, value: void}
          args: [run]
          ports: [{name: http, containerPort: 15133}]
          securityContext:
            # Nothing less opens /dev/kmsg and /dev/nvidia*: CAP_SYSLOG does not lift the container's device rules.
            privileged: true
            runAsUser: 0
            readOnlyRootFilesystem: true
          volumeMounts:
            - {name: config, mountPath: /etc/gpuwitness, readOnly: true}
            - {name: state, mountPath: /var/lib/gpuwitness}
            # A driver container mounts its root after this pod has started, and anew at each upgrade.
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: pod-resources, mountPath: /kubelet/pod-resources, readOnly: true}
      volumes:
        - {name: config, configMap: {name: gpuwitness}}
        - {name: state, hostPath: {path: "/var/lib/gpuwitness", type: DirectoryOrCreate}}
        - {name: host, hostPath: {path: /}}
        - {name: pod-resources, hostPath: {path: "/var/lib/kubelet/pod-resources", type: DirectoryOrCreate}}
---
# Source: gpuwitness/templates/rbac.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata: {name: gpuwitness}
spec:
  matchConstraints:
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [UPDATE], resources: [nodes/status]}]
  matchConditions:
    - name: is-the-agent
      expression: request.userInfo.username == 'system:serviceaccount:gpuwitness:gpuwitness'
  validations:
    - expression: request.userInfo.extra['authentication.kubernetes.io/node-name'][0] == object.metadata.name
      message: a gpuwitness agent may change only its own node
---
# Source: gpuwitness/templates/rbac.yaml
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata: {name: gpuwitness}
spec: {policyName: gpuwitness, validationActions: [Deny]}
