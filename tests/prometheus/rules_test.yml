rule_files:
  - ../../deploy/prometheus/rules.yml
  - ../../deploy/prometheus/dcgm-rules.yml
evaluation_interval: 1m
group_eval_order: [gpuwitness, gpuwitness-warnings, gpuwitness-nodes, gpuwitness-dcgm]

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
      - {eval_time: 61m, alertname: GpuUnhealthy}
      - {eval_time: 90m, alertname: GpuUnhealthy}

  - name: the record of a close ends it at once, and an old record does not
    interval: 1m
    input_series:
      - {series: 'gpuwitness_gpu_health{node="a", pci="p"}', values: 2x10 0}
      - {series: 'gpuwitness_incident_closed{node="a", pci="p"}', values: _x11 650}
      - {series: 'gpuwitness_gpu_health{node="b", pci="p"}', values: 2x10 stale}
      - {series: 'gpuwitness_incident_closed{node="b", pci="p"}', values: 1x11}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GpuUnhealthy"})
        eval_time: 11m
        exp_samples: [{labels: '{node="b"}', value: 1}]

  - name: an older healthy sample does not end it
    interval: 1m
    input_series:
      - series: gpuwitness_gpu_health{node="a", pci="p", instance="old"}
        values: "0"
      - series: gpuwitness_paused{node="a", instance="old"}
        values: "0"
      - series: gpuwitness_gpu_health{node="a", pci="p", instance="new"}
        values: _ 2 stale
    alert_rule_test:
      - {eval_time: 3m, alertname: GpuUnhealthy, exp_alerts: *unhealthy}

  - name: a broken node alerts until it is retired, and a healthy one for under two hours
    interval: 1m
    input_series:
      - {series: 'gpuwitness_gpu_health{node="a", cluster="x", pci="p"}', values: 0 2 stale}
      - {series: 'gpuwitness_paused{node="a", cluster="x"}', values: 0 0 stale}
      - {series: 'gpuwitness_gpu_health{node="a", cluster="y", pci="p"}', values: 0 2 stale}
      - {series: 'gpuwitness_paused{node="a", cluster="y"}', values: 0 0 stale}
      - {series: 'gpuwitness_paused{node="scaled-down"}', values: 0 0 stale}
      - {series: 'gpuwitness_node_retired{retired_node="a", retired_cluster="x", cluster="ops"}', values: _x1800 108000x60 stale}
    promql_expr_test:
      - expr: &by_node count by (node, cluster) (ALERTS{alertstate="firing"})
        eval_time: 100m
        exp_samples:
          - {labels: '{node="a", cluster="x"}', value: 2}
          - {labels: '{node="a", cluster="y"}', value: 2}
          - {labels: '{node="scaled-down"}', value: 1}
      - expr: *by_node
        eval_time: 115m
        exp_samples: &both [{labels: '{node="a", cluster="x"}', value: 2}, {labels: '{node="a", cluster="y"}', value: 2}]
      - {expr: *by_node, eval_time: 29h, exp_samples: *both}
      - {expr: *by_node, eval_time: 30h3m, exp_samples: &left [{labels: '{node="a", cluster="y"}', value: 2}]}
      - {expr: *by_node, eval_time: 33h, exp_samples: *left}

  - name: a renamed node stops alerting under its former name
    interval: 1m
    input_series:
      - {series: 'gpuwitness_gpu_health{node="a", pci="p"}', values: 0 2 2 stale}
      - {series: 'gpuwitness_paused{node="a"}', values: 0 0 0 stale}
      - {series: 'gpuwitness_node_renamed{node="b", former_node="a"}', values: _x3 150x30}
    promql_expr_test:
      - {expr: *by_node, eval_time: 2m, exp_samples: [{labels: '{node="a"}', value: 1}]}
      - {expr: *by_node, eval_time: 20m}

  - name: a namesake ends no alert, in another cluster or in the same
    interval: 1m
    input_series:
      - {series: 'gpuwitness_gpu_health{node="a", cluster="x", pci="p"}', values: 0 2 stale}
      - {series: 'gpuwitness_gpu_health{node="a", cluster="y", pci="p"}', values: 0x60}
      - {series: 'gpuwitness_gpu_health{node="twin", instance="1", pci="p"}', values: 0x14 2x4 stale _x19 0x20}
      - {series: 'gpuwitness_paused{node="twin", instance="1"}', values: 0x19 stale _x19 0x20}
      - {series: 'gpuwitness_gpu_health{node="twin", instance="2", pci="p"}', values: 0x60}
      - {series: 'gpuwitness_paused{node="twin", instance="2"}', values: 0x60}
      # A pod restarts on a third machine of that name.
      - {series: 'gpuwitness_paused{node="twin", cluster="y", instance="3"}', values: 0x28 stale}
      - {series: 'gpuwitness_paused{node="twin", cluster="y", instance="4"}', values: _x25 0x35}
    promql_expr_test:
      - expr: count by (node) (ALERTS{alertname="GpuNodeNameShared", alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{node="twin"}', value: 1}]
      - expr: *by_node
        eval_time: 38m
        exp_samples: [{labels: '{node="a", cluster="x"}', value: 2}, {labels: '{node="twin"}', value: 1}]
      - {expr: *by_node, eval_time: 44m, exp_samples: [{labels: '{node="a", cluster="x"}', value: 2}]}

  - name: the advice is quoted and held, a drill is marked, and new labels leave no old alert behind
    interval: 1m
    input_series:
      - {series: 'gpuwitness_gpu_health{node="a", cluster="x", pci="p"}', values: 2x2 stale _x6 2x2 stale}
      - {series: 'gpuwitness_advice{node="a", cluster="x", pci="p", drill="true", advice="A drill."}', values: 2x2 stale}
      - {series: 'gpuwitness_advice{node="a", cluster="x", pci="p", advice="GPU 7, Xid 79. Reboot."}', values: _x10 2x2 stale}
    alert_rule_test:
      - {eval_time: 8m, alertname: GpuUnhealthy, exp_alerts: [{
          exp_labels: {node: a, cluster: x, pci: p, severity: critical, drill: "true"},
          exp_annotations: {summary: GPU p of a is unhealthy. A drill., runbook_url: "docs/runbook.md#gpuunhealthy"}}]}
      - {eval_time: 30m, alertname: GpuUnhealthy, exp_alerts: [{
          exp_labels: {node: a, cluster: x, pci: p, severity: critical},
          exp_annotations: {summary: "GPU p of a is unhealthy. GPU 7, Xid 79. Reboot.",
                            runbook_url: "docs/runbook.md#gpuunhealthy"}}]}

  - name: what rules without cluster labels recorded raises nothing, and a namesake without a label keeps its alert
    interval: 1m
    input_series:
      - {series: 'gpuwitness:agent:last_seen{node="a"}', values: 1}
      - {series: 'gpuwitness_gpu_health{node="a", pci="p"}', values: 2x2 stale}
      - {series: 'gpuwitness_paused{node="a", cluster="x"}', values: 0x30}
      - {series: 'gpuwitness_gpu_health{node="a", cluster="x", pci="p"}', values: 2x30}
      - {series: 'gpuwitness_gpu_health{node="b", pci="p"}', values: 2x2 stale}
      - {series: 'gpuwitness_advice{node="b", pci="p", advice="Xid 119"}', values: 2x2 stale}
      - {series: 'gpuwitness_gpu_health{node="b", cluster="x", pci="p"}', values: 2x30}
    promql_expr_test:
      - expr: count by (alertname, node, cluster) (ALERTS)
        eval_time: 20m
        exp_samples:
          - {labels: '{alertname="GpuUnhealthy", node="a", cluster="x"}', value: 1}
          - {labels: '{alertname="GpuUnhealthy", node="b", cluster="x"}', value: 1}
          - {labels: '{alertname="GpuUnhealthy", node="b"}', value: 1}
          - {labels: '{alertname="GpuAgentSilent", node="b"}', value: 1}

  - name: a dead agent alerts for as long as it is a target
    interval: 1m
    input_series:
      - {series: 'gpuwitness_paused{node="dead", job="g", instance="1"}', values: 0x5 stale}
      - {series: 'up{job="g", instance="1"}', values: 1x5 0x300}
      - {series: 'gpuwitness_paused{node="gone", job="g", instance="2"}', values: 0x5 stale}
      - {series: 'up{job="g", instance="2"}', values: 1x5 0x5 stale}
      - {series: 'gpuwitness_paused{node="cpu", job="g", instance="3"}', values: 0x5 stale}
      - {series: 'gpuwitness_no_gpus{node="cpu", job="g", instance="3"}', values: 1x5 stale}
      - {series: 'up{job="g", instance="3"}', values: 1x5 0x300}
    promql_expr_test:
      - expr: count by (alertname, node) (ALERTS{alertstate="firing"})
        eval_time: 4h
        exp_samples: [{labels: '{alertname="GpuAgentSilent", node="dead"}', value: 1}]

  - name: a node without GPUs may go without a word
    interval: 1m
    input_series:
      - {series: 'gpuwitness_paused{node="gpu"}', values: 0x5 stale}
      - {series: 'gpuwitness_paused{node="cpu"}', values: 0x5 stale}
      - {series: 'gpuwitness_no_gpus{node="cpu"}', values: 1x5 stale}
    promql_expr_test:
      - expr: count by (alertname, node) (max_over_time(ALERTS{alertstate="firing"}[3h]))
        eval_time: 3h
        exp_samples: [{labels: '{alertname="GpuAgentSilent", node="gpu"}', value: 1}]

  - name: the gateway and the outbox are watched
    interval: 1m
    input_series:
      - {series: 'gpuwitness_gateway_open_cases{job="dies"}', values: 1x2 stale}
      - {series: 'gpuwitness_gateway_webhooks_total{job="refuses", result="refused"}', values: 0x15 1+1x10}
      - {series: 'gpuwitness_gateway_webhooks_total{job="works", result="refused"}', values: 3x25}
      - {series: 'gpuwitness_outbox_cards{channel="stuck"}', values: 1x25}
      - {series: 'gpuwitness_cards_delivered_total{channel="stuck"}', values: 1x25}
      - {series: 'gpuwitness_outbox_cards{channel="busy"}', values: 1x25}
      - {series: 'gpuwitness_cards_delivered_total{channel="busy"}', values: 1+1x25}
    promql_expr_test:
      - expr: count by (alertname, job, channel) (ALERTS{alertstate="firing"})
        eval_time: 25m
        exp_samples:
          - {labels: '{alertname="GpuGatewayDown", job="dies"}', value: 1}
          - {labels: '{alertname="GpuGatewayFailing", job="refuses"}', value: 1}
          - {labels: '{alertname="GpuOutboxStuck", channel="stuck"}', value: 1}

  - name: with dcgm-exporter alone, faults hold when their series disappear
    interval: 1m
    input_series:
      # Xid 79 cripples the exporter, and a reboot repairs it.
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="a", UUID="a0", err_code="79"}', values: _x2 79x5 stale}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="a", UUID="a0"}', values: 50+1x7 stale _x31 60+1x10}
      - {series: 'DCGM_FI_DEV_GPU_TEMP{Hostname="a", UUID="a0"}', values: 30x50}
      # A program's Xid, and a GPU that vanishes until another card is in its slot.
      - {series: 'DCGM_FI_DEV_XID_ERRORS{hostname="b", UUID="b0"}', values: 31x50}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{hostname="b", UUID="b0", gpu="0", pci_bus_id="0"}', values: 50+1x50}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{hostname="b", UUID="b1", gpu="1", pci_bus_id="1"}', values: 50+1x7 stale}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{hostname="b", UUID="b2", gpu="1", pci_bus_id="1"}', values: _x40 50+1x10}
      # A harmless Xid after a fatal one, and a node that comes back from a long reboot with one GPU less.
      - {series: 'DCGM_FI_DEV_XID_ERRORS{Hostname="e", UUID="e0"}', values: 0 48 45x37 0x10}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="e", UUID="e0"}', values: 50+1x50}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="f", UUID="f0", gpu="0"}', values: 50+1x3 stale _x25 50+1x20}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="f", UUID="f1", gpu="1"}', values: 50+1x3 stale _x35 50+1x10}
      # A smaller machine takes the name of one that was scaled down.
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="h", UUID="h0", gpu="0"}', values: 50+1x3 stale}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="h", UUID="h1", gpu="1"}', values: 50+1x3 stale}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="h", UUID="h2", gpu="0"}', values: _x20 50+1x30}
      # A card that is taken out on purpose, whose node is retired a minute later.
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="g", UUID="g0", gpu="0"}', values: 50+1x50}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="g", UUID="g1", gpu="1"}', values: 50+1x7 stale}
      - {series: 'gpuwitness_node_retired{retired_node="g"}', values: _x9 540x5 stale}
      # A failed remap on a node that is retired, and a healthy node that is scaled down.
      - {series: 'DCGM_FI_DEV_ROW_REMAP_FAILURE{Hostname="c", UUID="c0"}', values: 0 1x5 stale}
      - {series: 'gpuwitness_node_retired{retired_node="c"}', values: _x40 2400x10}
      - {series: 'DCGM_FI_DEV_POWER_USAGE{Hostname="d", UUID="d0"}', values: 50+1x7 stale}
    promql_expr_test:
      - expr: &held count by (alertname, UUID, xid) (ALERTS{alertstate="firing", alertname!~"GpuTelemetry.*"})
        eval_time: 38m
        exp_samples:
          - {labels: '{alertname="GpuXidFatal", UUID="a0", xid="79"}', value: 1}
          - {labels: '{alertname="GpuVanished", UUID="b1"}', value: 1}
          - {labels: '{alertname="GpuXidFatal", UUID="e0", xid="48"}', value: 1}
          - {labels: '{alertname="GpuVanished", UUID="f1"}', value: 1}
          - {labels: '{alertname="GpuRemapFailed", UUID="c0"}', value: 1}
      - {expr: *held, eval_time: 45m}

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
      - {expr: *firing, eval_time: 31m}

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
