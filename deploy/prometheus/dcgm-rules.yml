# For clusters without host access, where only dcgm-exporter can run. It shows a hung GPU only by what its readings
# stop doing. Its node label is "Hostname" in older releases and "hostname" in newer ones; both work.
# "gpuwitness rules --dcgm" prints these rules, and its flags add labels to keep and the runbook's address.
groups:
  - name: gpuwitness-dcgm
    interval: 1m
    rules:
      # An idle GPU can hold its readings to the milliwatt for a quarter of an hour, so this needs a sign of work all
      # along: utilization, a pod, or more memory in use than the driver takes for itself. It looks at all of a GPU's
      # series, since each change of pod starts a new one. Where Prometheus renames the workload's label to exported_pod,
      # "pod" is the exporter's own.
      - alert: GpuTelemetryFrozen
        expr: |
          max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (max_over_time(DCGM_FI_DEV_POWER_USAGE[15m]))
            == min by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (min_over_time(DCGM_FI_DEV_POWER_USAGE[15m]))
          and max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (max_over_time(DCGM_FI_DEV_GPU_TEMP[15m]))
            == min by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (min_over_time(DCGM_FI_DEV_GPU_TEMP[15m]))
          and max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (max_over_time(DCGM_FI_DEV_SM_CLOCK[15m]))
            == min by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (min_over_time(DCGM_FI_DEV_SM_CLOCK[15m]))
          and max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (DCGM_FI_DEV_POWER_USAGE offset 15m)
          and sum by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (count_over_time(DCGM_FI_DEV_POWER_USAGE[15m])) >= 10
          and (
            min by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (min_over_time(DCGM_FI_DEV_GPU_UTIL[15m])) > 0
            or min by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (min_over_time(DCGM_FI_DEV_FB_USED[15m])) > 1024
            or max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (
              DCGM_FI_DEV_POWER_USAGE{exported_pod!=""} offset 15m
              or DCGM_FI_DEV_POWER_USAGE{pod!="", pod!~".*dcgm.*"} offset 15m)
            # The hang often kills the pod. That is no recovery.
            or max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (
              DCGM_FI_DEV_POWER_USAGE and on (Hostname, hostname, gpu, UUID) ALERTS{alertname="GpuTelemetryFrozen"})
          )
          unless max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (max_over_time(DCGM_FI_DEV_GPU_UTIL[15m]))
            != min by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (min_over_time(DCGM_FI_DEV_GPU_UTIL[15m]))
        labels:
          severity: critical
        annotations:
          summary: Power, temperature and clock of GPU {{ $labels.gpu }} on {{ $labels.Hostname }}{{ $labels.hostname }} have stood still for 15 minutes
          runbook_url: docs/runbook.md#gputelemetryfrozen

      # A fault can cripple the exporter, which ends every alert that needs the lost series.
      - alert: GpuTelemetryPartial
        expr: |
          (max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (DCGM_FI_DEV_GPU_TEMP)
            unless max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (DCGM_FI_DEV_POWER_USAGE))
          or (max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (DCGM_FI_DEV_POWER_USAGE)
            unless max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID) (DCGM_FI_DEV_GPU_TEMP))
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.Hostname }}{{ $labels.hostname }} gives only one of power and temperature
          runbook_url: docs/runbook.md#gputelemetrypartial

      # A ruler may add external labels to what it records, so the rule that holds faults reads only recorded series.
      # This one is 1 for each GPU whose power moves, and 0 for any other that the exporter shows.
      - record: gpuwitness:dcgm_gpu:moving
        expr: |
          max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id) (max_over_time(DCGM_FI_DEV_POWER_USAGE[3m]) and DCGM_FI_DEV_POWER_USAGE)
            > bool min by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id) (min_over_time(DCGM_FI_DEV_POWER_USAGE[3m]))
          or 0 * max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id) (DCGM_FI_DEV_GPU_TEMP)

      - record: gpuwitness:dcgm_fault:shown
        expr: |
          label_replace(count_values by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id) ("xid", DCGM_FI_DEV_XID_ERRORS{drill!="true"} > 0), "fault", "xid", "", "")
          or label_replace(max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id) (DCGM_FI_DEV_ROW_REMAP_FAILURE > 0), "fault", "remap", "", "")

      - record: gpuwitness:dcgm_gpu:last_seen
        expr: max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id) (DCGM_FI_DEV_POWER_USAGE or DCGM_FI_DEV_GPU_TEMP) * 0 + time()

      # When a GPU was last seen, if that is within three hours, and its node now shows fewer GPUs, but not none.
      # If all of its GPUs went more than ten minutes ago, another machine has taken the name.
      - record: gpuwitness:dcgm_gpu:vanished
        expr: |
          label_replace(max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id) (
            (last_over_time(gpuwitness:dcgm_gpu:last_seen[10m])
              or last_over_time(gpuwitness:dcgm_gpu:last_seen[3h]) and on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name)
                count by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name) (last_over_time(gpuwitness:dcgm_gpu:last_seen[3h]) unless on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, UUID) gpuwitness:dcgm_gpu:last_seen)
                < count by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name) (count by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu) (last_over_time(gpuwitness:dcgm_gpu:last_seen[3h]))))
            and on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name) count by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness:dcgm_gpu:last_seen)
              < count by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name) (count by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu) (last_over_time(gpuwitness:dcgm_gpu:last_seen[3h])))
            unless on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, UUID) gpuwitness:dcgm_gpu:last_seen
            unless on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, pci_bus_id) gpuwitness:dcgm_gpu:last_seen{pci_bus_id!=""}
          ), "fault", "vanished", "", "")

      # When a fault was last seen. It holds when its series disappears, and becomes 0 once the GPU, or another GPU in
      # its slot, gives moving readings with no Xid at all, or when the node is retired. The Xids are the fatal ones, but for
      # 144 to 150, of which the exporter does not show whether they are harmless.
      - record: gpuwitness:dcgm_fault:last_seen
        expr: |
          max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id, fault, xid) (
            gpuwitness:dcgm_fault:shown{xid=~"|46|48|62|64|74|79|95|109|110|119|120|136|140|143|151|154|155|156|158|167|169|171|172|173|175"}
          ) * 0 + time()
          or 0 * max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id, fault, xid) (
            label_join(label_replace(label_replace(gpuwitness:dcgm_gpu:vanished or last_over_time(gpuwitness:dcgm_fault:last_seen[1d]) > 0,
              "retired_node", "$1", "Hostname", "(.+)"), "retired_node", "$1", "hostname", "(.+)"),
              "retired_cluster", "", "cluster", "cluster_env", "cluster_name", "k8s_cluster_name")
            < on (retired_node, retired_cluster) group_left () max by (retired_node, retired_cluster) (last_over_time(gpuwitness_node_retired[3h])))
          or max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id, fault, xid) (gpuwitness:dcgm_gpu:vanished)
          or 0 * (max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id, fault, xid) (last_over_time(gpuwitness:dcgm_fault:last_seen[1d]) > 0)
            and on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, UUID, fault) label_replace(gpuwitness:dcgm_gpu:moving, "fault", "vanished", "", ""))
          or 0 * (max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id, fault, xid) (last_over_time(gpuwitness:dcgm_fault:last_seen[1d]) > 0) < time() - 180
            and on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, UUID) gpuwitness:dcgm_gpu:moving == 1
            unless on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, UUID, fault) gpuwitness:dcgm_fault:shown)
          or 0 * (max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id, fault, xid) (last_over_time(gpuwitness:dcgm_fault:last_seen[1d]) > 0) < time() - 180
            and on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, pci_bus_id) gpuwitness:dcgm_gpu:moving{pci_bus_id!=""} == 1
            unless on (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, UUID, fault) gpuwitness:dcgm_fault:shown)
          or max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id, fault, xid) (last_over_time(gpuwitness:dcgm_fault:last_seen[1d]) > 0)

      - alert: GpuXidFatal
        expr: max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id, xid) (gpuwitness:dcgm_fault:last_seen{fault="xid"} > 0)
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.Hostname }}{{ $labels.hostname }} has had Xid {{ $labels.xid }}. Have the node drained and rebooted
          runbook_url: docs/runbook.md#gpuxidfatal

      - alert: GpuRemapFailed
        expr: max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id) (gpuwitness:dcgm_fault:last_seen{fault="remap"} > 0)
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.Hostname }}{{ $labels.hostname }} could not replace a faulty memory row. Have the GPU replaced
          runbook_url: docs/runbook.md#gpuremapfailed

      - alert: GpuVanished
        expr: max by (Hostname, hostname, cluster, cluster_env, cluster_name, k8s_cluster_name, gpu, UUID, pci_bus_id) (gpuwitness:dcgm_fault:last_seen{fault="vanished"} > 0)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.Hostname }}{{ $labels.hostname }} is gone from dcgm-exporter's series. Have the node drained and power-cycled
          runbook_url: docs/runbook.md#gpuvanished
