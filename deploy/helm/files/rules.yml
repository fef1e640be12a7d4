# Alerts on the agents' metrics. docs/fleet.md says how to load them, and how to point the links at your copy of the manual.
groups:
  - name: gpuwitness
    interval: 15s
    rules:
      # "gpuwitness_gpu_health == 2" would resolve as soon as the node stops answering, for example while it reboots.
      # This holds the time of the last 2 instead. It becomes 0 on a newer sample below 2, and ends seven days after
      # the last 2, for a node that was taken away.
      - record: gpuwitness:gpu_unhealthy:last_seen
        expr: |
          max by (node, pci) (timestamp(gpuwitness_gpu_health) and gpuwitness_gpu_health == 2)
          or 0 * (0 < last_over_time(gpuwitness:gpu_unhealthy:last_seen[1d])
                    < max by (node, pci) (timestamp(gpuwitness_gpu_health) and gpuwitness_gpu_health < 2))
          or last_over_time(gpuwitness:gpu_unhealthy:last_seen[1d]) > time() - 7 * 86400 > 0

      # No "for": the agent has already judged, and a restart of Prometheus would start the wait again.
      - alert: GpuUnhealthy
        expr: gpuwitness:gpu_unhealthy:last_seen > 0
        labels:
          severity: critical
        annotations:
          summary: GPU {{ $labels.pci }} of {{ $labels.node }} is unhealthy
          runbook_url: docs/runbook.md#gpuunhealthy

      - alert: GpuDegraded
        expr: max by (node, pci) (gpuwitness_gpu_health) == 1
        labels:
          severity: warning
        annotations:
          summary: GPU {{ $labels.pci }} of {{ $labels.node }} is degraded
          runbook_url: docs/runbook.md#gpudegraded

      - record: gpuwitness:node_unhealthy:last_seen
        expr: |
          max by (node) (timestamp(gpuwitness_node_health) and gpuwitness_node_health == 2)
          or 0 * (0 < last_over_time(gpuwitness:node_unhealthy:last_seen[1d])
                    < max by (node) (timestamp(gpuwitness_node_health) and gpuwitness_node_health < 2))
          or last_over_time(gpuwitness:node_unhealthy:last_seen[1d]) > time() - 7 * 86400 > 0

      - alert: GpuNodeUnhealthy
        expr: gpuwitness:node_unhealthy:last_seen > 0
        labels:
          severity: critical
        annotations:
          summary: '{{ $labels.node }} needs a reboot, has a failed switch, or cannot see its GPUs'
          runbook_url: docs/runbook.md#gpunodeunhealthy

      - alert: GpuNodeDegraded
        expr: max by (node) (gpuwitness_node_health) == 1
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.node }} has a problem beside its GPUs'
          runbook_url: docs/runbook.md#gpunodedegraded

      # Not "up == 0": a target that service discovery has dropped has no such series. Every agent has gpuwitness_paused.
      - record: gpuwitness:agent:last_seen
        expr: |
          max by (node) (timestamp(gpuwitness_paused))
          or last_over_time(gpuwitness:agent:last_seen[1h]) > time() - 7 * 86400

      # Ten minutes let a reboot pass, and the "for" lets Prometheus scrape everyone after its own outage.
      - alert: GpuAgentSilent
        expr: time() - gpuwitness:agent:last_seen > 480
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.node }} has not been heard for ten minutes, so GPU faults there go unseen
          runbook_url: docs/runbook.md#gpuagentsilent

      - alert: GpuPluginDown
        expr: max by (node) (gpuwitness_source_up{source="device_plugin"}) == 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The device plugin on {{ $labels.node }} is refused, has a rival, or leaves a GPU out
          runbook_url: docs/runbook.md#gpuplugindown

      - alert: GpuRemediationStopped
        expr: max(gpuwitness_remediation_breaker_open) == 1
        labels:
          severity: critical
        annotations:
          summary: So many GPU nodes have failed at once that none is remediated
          runbook_url: docs/runbook.md#gpuremediationstopped

      - alert: GpuRemediationStuck
        expr: max by (node) (gpuwitness_remediation_step{step=~"stuck|inspection"})
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.node }} stays cordoned and waits for a person'
          runbook_url: docs/runbook.md#gpuremediationstuck

      - alert: GpuRemediationFailing
        # A controller that has died would otherwise only let the two alerts above resolve.
        expr: |
          min(gpuwitness_remediation_up) == 0
          or max(last_over_time(gpuwitness_remediation_up[1d])) unless max(gpuwitness_remediation_up)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The remediation controller cannot do its work
          runbook_url: docs/runbook.md#gpuremediationfailing
