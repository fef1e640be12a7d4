rule_files:
  - ../../deploy/prometheus/rules.yml
  - ../../deploy/prometheus/dcgm-rules.yml
evaluation_interval: 1m

tests:
  - name: an unhealthy GPU alerts at once, through silence, until a newer healthy sample
    interval: 1m
    input_series:
      - series: gpuwitness_gpu_health{node="a", pci="p", instance="old"}
        values: 0 2 2 stale
      - series: gpuwitness_gpu_health{node="a", pci="p", instance="new"}
        values: _x60 0x10
    alert_rule_test:
      - {eval_time: 0m, alertname: GpuUnhealthy}
      - {eval_time: 1m, alertname: GpuUnhealthy, exp_alerts: &unhealthy [{
          exp_labels: {node: a, pci: p, severity: critical},
          exp_annotations: {summary: GPU p of a is unhealthy, runbook_url: "docs/runbook.md#gpuunhealthy"}}]}
      - {eval_time: 59m, alertname: GpuUnhealthy, exp_alerts: *unhealthy}
      - {eval_time: 60m, alertname: GpuUnhealthy}
      - {eval_time: 90m, alertname: GpuUnhealthy}

  - name: an older healthy sample does not end it
    interval: 1m
    input_series:
      - series: gpuwitness_gpu_health{node="a", pci="p", instance="old"}
        values: "0"
      - series: gpuwitness_gpu_health{node="a", pci="p", instance="new"}
        values: _ 2 stale
    alert_rule_test:
      - {eval_time: 3m, alertname: GpuUnhealthy, exp_alerts: *unhealthy}

  - name: a node that was taken away stops alerting after seven days
    interval: 1m
    input_series:
      - series: gpuwitness_gpu_health{node="a", pci="p"}
        values: 0 2 stale
    alert_rule_test:
      - {eval_time: 6d23h, alertname: GpuUnhealthy, exp_alerts: *unhealthy}
      - {eval_time: 7d2m, alertname: GpuUnhealthy}

  - name: unhealthy becomes degraded
    interval: 1m
    input_series:
      - series: gpuwitness_gpu_health{node="a", pci="p"}
        values: 0 2 1
    promql_expr_test:
      - expr: count by (alertname) (ALERTS)
        eval_time: 2m
        exp_samples: [{labels: '{alertname="GpuDegraded"}', value: 1}]

  - name: the node's alerts, and an agent that goes silent
    interval: 1m
    input_series:
      - series: gpuwitness_node_health{node="a"}
        values: 1 2 stale _x27 0
      - series: gpuwitness_paused{node="a"}
        values: 0 0 stale _x27 0
    promql_expr_test:
      - expr: &firing count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 0m
        exp_samples: [{labels: '{alertname="GpuNodeDegraded"}', value: 1}]
      - expr: *firing
        eval_time: 10m
        exp_samples: [{labels: '{alertname="GpuNodeUnhealthy"}', value: 1}]
      - expr: *firing
        eval_time: 29m
        exp_samples: [{labels: '{alertname="GpuNodeUnhealthy"}', value: 1}, {labels: '{alertname="GpuAgentSilent"}', value: 1}]
      - {expr: *firing, eval_time: 30m}

  - name: frozen and partial telemetry, under both spellings of the host
    interval: 1m
    input_series:
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="frozen", gpu="0", pod="x"}', values: 48.171x9 stale}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="frozen", gpu="0"}', values: _x10 48.171x20}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="frozen", gpu="0"}', values: 30x30}
      - {series: 'DCGM_FI_DEV_SM_CLOCK{Hostname="frozen", gpu="0"}', values: 345x30}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{hostname="frozen", gpu="0", pod="dcgm-exporter-1", exported_pod="x"}', values: 48.171x20 50+1x10}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{hostname="frozen", gpu="0"}', values: 30x30}
      - {series: 'DCGM_FI_DEV_SM_CLOCK{hostname="frozen", gpu="0"}', values: 345x30}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="idle", gpu="0", pod="dcgm-exporter-2"}', values: 48x30}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="idle", gpu="0"}', values: 0x30}
      - {series: 'DCGM_FI_DEV_FB_USED{Hostname="idle", gpu="0"}', values: 480x30}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="light", gpu="0", pod="x"}', values: 48x30}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="light", gpu="0"}', values: 1+1x30}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="light", gpu="0"}', values: 30x30}
      - {series: 'DCGM_FI_DEV_SM_CLOCK{Hostname="light", gpu="0"}', values: 345x30}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="busy", gpu="0"}', values: 300x20 301+1x10}
      - {series: 'DCGM_FI_DEV_GPU_UTIL{Hostname="busy", gpu="0"}', values: 97x30}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="busy", gpu="0"}', values: 30x30}
      - {series: 'DCGM_FI_DEV_SM_CLOCK{Hostname="busy", gpu="0"}', values: 345x30}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="idle", gpu="0"}', values: 30x30}
      - {series: 'DCGM_FI_DEV_SM_CLOCK{Hostname="idle", gpu="0"}', values: 345x30}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="crippled", gpu="0"}', values: 1+1x11 stale}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="crippled", gpu="0"}', values: 30x30}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{hostname="crippled", gpu="0"}', values: 1+1x11 stale _x10 1+1x7}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{hostname="crippled", gpu="0"}', values: 30x30}
    promql_expr_test:
      - {expr: &dcgm 'count by (alertname, Hostname, hostname) (ALERTS{alertstate="firing"})', eval_time: 14m}
      - expr: *dcgm
        eval_time: 18m
        exp_samples:
          - {labels: '{alertname="GpuTelemetryFrozen", Hostname="frozen"}', value: 1}
          - {labels: '{alertname="GpuTelemetryFrozen", hostname="frozen"}', value: 1}
          - {labels: '{alertname="GpuTelemetryFrozen", Hostname="busy"}', value: 1}
          - {labels: '{alertname="GpuTelemetryPartial", Hostname="crippled"}', value: 1}
          - {labels: '{alertname="GpuTelemetryPartial", hostname="crippled"}', value: 1}
      - expr: *dcgm
        eval_time: 28m
        exp_samples:
          - {labels: '{alertname="GpuTelemetryFrozen", Hostname="frozen"}', value: 1}
          - {labels: '{alertname="GpuTelemetryPartial", Hostname="crippled"}', value: 1}

  - name: only the device plugin's lasting trouble alerts
    interval: 1m
    input_series:
      - {series: 'gpuwitness_source_up{node="a", source="device_plugin"}', values: 0x10}
      - {series: 'gpuwitness_source_up{node="b", source="device_plugin"}', values: 1x7 0x2}
      - {series: 'gpuwitness_source_up{node="c", source="kube_api"}', values: 0x10}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 10m
        exp_samples:
          - {labels: '{alertname="GpuPluginDown", node="a"}', value: 1}

  - name: remediation alerts when it needs a person
    interval: 1m
    input_series:
      - {series: gpuwitness_remediation_breaker_open, values: 1x2}
      - {series: gpuwitness_remediation_up, values: 0x12}
      - {series: 'gpuwitness_remediation_step{node="a", step="stuck"}', values: 1x2}
      - {series: 'gpuwitness_remediation_step{node="b", step="draining"}', values: 1x2}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 2m
        exp_samples:
          - {labels: '{alertname="GpuRemediationStopped"}', value: 1}
          - {labels: '{alertname="GpuRemediationStuck", node="a"}', value: 1}
      - expr: count(ALERTS{alertname="GpuRemediationFailing", alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a controller that has died alerts
    interval: 1m
    input_series:
      - {series: gpuwitness_remediation_up, values: 1x2 stale}
    promql_expr_test:
      - expr: count(ALERTS{alertname="GpuRemediationFailing"})
        eval_time: 2m
        exp_samples: []
      - expr: count(ALERTS{alertname="GpuRemediationFailing", alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{}', value: 1}]
