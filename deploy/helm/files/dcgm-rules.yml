# For clusters without host access, where only dcgm-exporter can run. It shows a hung GPU only by what its readings
# stop doing. Its node label is "Hostname" in older releases and "hostname" in newer ones; both work.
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
          max by (Hostname, hostname, gpu, UUID) (max_over_time(DCGM_FI_DEV_POWER_USAGE[15m]))
            == min by (Hostname, hostname, gpu, UUID) (min_over_time(DCGM_FI_DEV_POWER_USAGE[15m]))
          and max by (Hostname, hostname, gpu, UUID) (max_over_time(DCGM_FI_DEV_GPU_TEMP[15m]))
            == min by (Hostname, hostname, gpu, UUID) (min_over_time(DCGM_FI_DEV_GPU_TEMP[15m]))
          and max by (Hostname, hostname, gpu, UUID) (max_over_time(DCGM_FI_DEV_SM_CLOCK[15m]))
            == min by (Hostname, hostname, gpu, UUID) (min_over_time(DCGM_FI_DEV_SM_CLOCK[15m]))
          and max by (Hostname, hostname, gpu, UUID) (DCGM_FI_DEV_POWER_USAGE offset 15m)
          and sum by (Hostname, hostname, gpu, UUID) (count_over_time(DCGM_FI_DEV_POWER_USAGE[15m])) >= 10
          and (
            min by (Hostname, hostname, gpu, UUID) (min_over_time(DCGM_FI_DEV_GPU_UTIL[15m])) > 0
            or min by (Hostname, hostname, gpu, UUID) (min_over_time(DCGM_FI_DEV_FB_USED[15m])) > 1024
            or max by (Hostname, hostname, gpu, UUID) (
              DCGM_FI_DEV_POWER_USAGE{exported_pod!=""} offset 15m
              or DCGM_FI_DEV_POWER_USAGE{pod!="", pod!~".*dcgm.*"} offset 15m)
            # The hang often kills the pod. That is no recovery.
            or max by (Hostname, hostname, gpu, UUID) (ALERTS{alertname="GpuTelemetryFrozen"})
          )
          unless max by (Hostname, hostname, gpu, UUID) (max_over_time(DCGM_FI_DEV_GPU_UTIL[15m]))
            != min by (Hostname, hostname, gpu, UUID) (min_over_time(DCGM_FI_DEV_GPU_UTIL[15m]))
        labels:
          severity: critical
        annotations:
          summary: Power, temperature and clock of GPU {{ $labels.gpu }} on {{ $labels.Hostname }}{{ $labels.hostname }} have stood still for 15 minutes
          runbook_url: docs/runbook.md#gputelemetryfrozen

      # A fault can cripple the exporter, which ends every alert that needs the lost series.
      - alert: GpuTelemetryPartial
        expr: |
          (max by (Hostname, hostname, gpu, UUID) (DCGM_FI_DEV_GPU_TEMP)
            unless max by (Hostname, hostname, gpu, UUID) (DCGM_FI_DEV_POWER_USAGE))
          or (max by (Hostname, hostname, gpu, UUID) (DCGM_FI_DEV_POWER_USAGE)
            unless max by (Hostname, hostname, gpu, UUID) (DCGM_FI_DEV_GPU_TEMP))
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.gpu }} on {{ $labels.Hostname }}{{ $labels.hostname }} gives only one of power and temperature
          runbook_url: docs/runbook.md#gputelemetrypartial
