image:
  repository: localhost/gpuwitness # push the archive from ./dev package to your own registry
  tag: "" # empty: the chart's version
  pullPolicy: IfNotPresent
  pullSecrets: [] # such as [{name: my-registry}]

agent:
  enabled: true
  # host: privileged, with the kernel log and state on the node.
  # tenant: no host access and no cluster rights; only the nvidia-smi that NVIDIA's runtime injects.
  mode: host
  port: 15133
  stateDir: /var/lib/gpuwitness # on the node; with another folder, the agent forgets which GPUs have failed
  kubeletDir: /var/lib/kubelet # the kubelet's --root-dir
  driverRoot: "" # on the node; empty: the GPU Operator's /run/nvidia/driver, else /
  hostNetwork: false
  hostPID: false # true lets nvidia-smi name the processes on each GPU
  runtimeClassName: "" # tenant mode needs NVIDIA's, unless that is the default
  settings: {} # any flag of "gpuwitness run", such as {interval: 30s, language: zh}
  policy: {} # such as {xid: {"63": {class: fatal}}}
  profile: {} # what "gpuwitness profile" printed; it holds for every node, so use one release per kind of node
  notifySecret: "" # a Secret whose key "notify" holds CHANNEL=URL, one per line, for messages straight from each node
  tokenSecret: "" # a Secret whose key "token" lets hold, ack and set-healthy work over HTTP
  volumes: [] # such as a Secret with a certificate, for settings.tls-cert
  volumeMounts: []
  env: []
  resources: # nvidia-smi runs inside them too
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  nodeSelector: {} # under GPU Operator 26.7 or later, best {nvidia.com/gpu.deploy.client: "true"}
  tolerations: [{operator: Exists}] # it must stay on a node that is tainted because of a fault
  affinity: {}
  priorityClassName: "" # empty: with the device plugin, that one's
  stepAside: true # leave a node while the GPU Operator upgrades its driver or changes MIG there
  podLabels: {}
  podAnnotations: {}

# Remove NVIDIA's plugin from the nodes first. While that runs, this one does not start.
devicePlugin:
  enabled: false
  socketDir: /var/lib/kubelet/device-plugins # it does not move with the kubelet's --root-dir
  priorityClassName: system-node-critical # as NVIDIA's plugin has
  listStrategy: [auto] # what the node's runtime honours; or any of envvar, volume-mounts, cdi-annotations, cdi-cri
  toolkitDir: /usr/local/nvidia/toolkit # the GPU Operator's toolkit.installDir, and /toolkit
  idStrategy: uuid # or index
  passDeviceSpecs: true
  migStrategy: none # or single, mixed
  replicas: 1 # more: time-slicing
  renameShared: false
  shareMemory: false

rbac:
  create: true
  ownNodeOnly: auto # an admission policy keeps each agent to its own Node; auto: from Kubernetes 1.30 on, with create
  openShift: false # lets the agent use the SCC "privileged"

networkPolicy: # it does not bind a pod on the host's network
  enabled: false
  from: [] # who may reach the pods, such as [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]

# A node is its name and the values of these labels, for the rules and the gateway alike.
clusterLabels: [cluster, cluster_env, cluster_name, k8s_cluster_name]

gateway:
  enabled: false
  prometheus: "" # its URL
  notifySecret: "" # as the agent's; required
  tokenSecret: "" # a Secret whose key "token" every webhook must bring; empty: the chart makes one
  requireToken: true # false lets anyone who reaches the Service have messages sent, and retire nodes
  settings: {} # such as {timezone: Asia/Shanghai, prometheus-token-file: /store/token}
  volumes: [] # such as a Secret with the store's token, headers or certificates
  volumeMounts: []
  env: []
  ingress: # for the fleet's page, to which each message then links. The page has no login, so add one by annotations
    host: "" # empty: no Ingress
    className: ""
    tlsSecret: ""
    annotations: {}
  persistence: # without it, open alerts, retirements and messages that wait are lost with the pod
    enabled: true
    storageClassName: ""
    size: 1Gi
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

# Cordons, drains, reboots and returns failed nodes; see docs/remediation.md.
remediate:
  enabled: false
  act: false # until then it only logs what it would do
  deviceTaint: none # or NoSchedule, NoExecute: keeps DRA claims off each GPU that is out of service
  kuredSentinel: /var/run/reboot-required # on the node
  rebootCommand: "" # in place of kured: a program that you mount below; it is given the node's name
  testJob: "" # a suspended CronJob in this namespace
  verify: # in place of testJob: runs "gpuwitness verify" with your load test. See also the agent's require-verify
    image: "" # one that holds the test
    command: [] # such as [./gpu_burn, "300"]
    runtimeClassName: "" # such as nvidia, if that is not the node's default
    env: []
  settings: {} # such as {budget: 2, breaker-percent: 5, drain-deadline: 1h}
  volumes: []
  volumeMounts: []
  hostNetwork: false
  env: []
  resources:
    requests: {cpu: 50m, memory: 64Mi}
    limits: {memory: 512Mi}
  nodeSelector: {} # best a node without GPUs
  tolerations: []
  affinity: {}
  priorityClassName: ""
  podLabels: {}
  podAnnotations: {}

dashboard: # a ConfigMap for Grafana's sidecar
  enabled: false
  labels: {grafana_dashboard: "1"}

# Both are rendered when enabled, whether or not Helm can see their CRDs.
serviceMonitor:
  enabled: false
  labels: {} # those by which your Prometheus selects, such as {release: kube-prometheus-stack}
  interval: 15s
  honorLabels: true # the alerts need the agent's own "node" label
  relabelings: [] # such as [{targetLabel: cluster, replacement: prod}]
  metricRelabelings: []

prometheusRule:
  enabled: false
  labels: {}
  dcgm: false # also the rules that need only dcgm-exporter; it implies enabled
  keepLabels: [] # more labels for alerts to keep, such as [team]
  runbookUrl: "" # your copy of docs/runbook.md; empty: alerts have no link
  alertLabels: {} # added to each alert, beside this namespace, by which an AlertmanagerConfig matches
