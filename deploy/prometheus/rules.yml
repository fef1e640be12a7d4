# Alerts on the agents' metrics, for Prometheus or vmalert. "gpuwitness rules" prints them, and its flags add labels to
# keep and the runbook's address. docs/fleet.md says how to load them.
#
# A ruler may add external labels to what it records. So no rule matches a recorded series with an agent's by more than
# node and pci, and each rule that reads its own result first drops the labels that it does not know.
groups:
  - name: gpuwitness
    interval: 15s
    rules:
      # The health of each GPU and node that is not healthy, and a 0 for one that was unhealthy until an incident closed.
      # The worst series counts. gpuwitness_advice has the same value, and the half makes it win with its labels.
      - record: gpuwitness:health:watched
        expr: |
          floor(topk by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci) (1, max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci, drill, advice) (
            gpuwitness_gpu_health > 0
            or gpuwitness_node_health > 0
            or gpuwitness_advice + 0.5
            or 0 * (gpuwitness_incident_closed > on (node, pci) group_left ()
              min by (node, pci) (last_over_time({__name__=~"gpuwitness:(gpu|node)_unhealthy:last_seen"}[1d]) > 0) - 300))))

      # "gpuwitness_gpu_health == 2" would resolve as soon as the node stops answering, for example while it reboots.
      # This holds the time of the last 2 instead. It becomes 0 when the 2 comes with other labels or an incident has
      # closed; on any newer sample below 2; and when the node is retired. The match by node and pci alone ends a series
      # from rules that kept neither cluster labels nor advice.
      - record: gpuwitness:gpu_unhealthy:last_seen
        expr: |
          max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci, drill, advice) (gpuwitness:health:watched{pci!=""} == 2) * 0 + time()
          or 0 * (max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci, drill, advice) (last_over_time(gpuwitness:gpu_unhealthy:last_seen[1d]) > 0)
            and on (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci) (
              gpuwitness:health:watched{pci!=""} == 2
              or max by (node, pci) (gpuwitness:health:watched{pci!=""} == 2) and on (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci) gpuwitness:gpu_unhealthy:last_seen{advice=""}
              or gpuwitness:health:watched{pci!=""} unless on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) last_over_time(gpuwitness:shared_name:last_seen[10m])))
          or 0 * (max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci, drill, advice) (last_over_time(gpuwitness:gpu_unhealthy:last_seen[1d]) > 0)
            < on (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci) group_left () max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci) (gpuwitness:health:better_at{pci!=""})
            unless on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (last_over_time(gpuwitness:shared_name:last_seen[10m]) unless on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) gpuwitness:agents:count))
          or 0 * (max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci, drill, advice) (last_over_time(gpuwitness:gpu_unhealthy:last_seen[1d]) > 0)
            and on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) gpuwitness:node:retired)
          or max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci, drill, advice) (last_over_time(gpuwitness:gpu_unhealthy:last_seen[1d]) > 0)

      # No "for": the agent has already judged, and a restart of Prometheus would start the wait again. The advice is
      # no label, since the alert would resolve whenever it changed.
      - alert: GpuUnhealthy
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci, drill) (gpuwitness:gpu_unhealthy:last_seen > 0 or gpuwitness:health:watched{pci!=""} == 2)
        labels:
          severity: critical
        annotations:
          summary: >-
            GPU {{ $labels.pci }} of {{ $labels.node }} is unhealthy{{ range query (printf "gpuwitness:gpu_unhealthy:last_seen{node=%q,pci=%q} > 0" $labels.node $labels.pci) }}{{
            if and .Labels.advice (eq .Labels.cluster $labels.cluster) (eq .Labels.cluster_env $labels.cluster_env) (eq .Labels.cluster_name $labels.cluster_name) (eq .Labels.k8s_cluster_name $labels.k8s_cluster_name) }}. {{ .Labels.advice }}{{ end }}{{ end }}
          runbook_url: docs/runbook.md#gpuunhealthy

      - record: gpuwitness:node_unhealthy:last_seen
        expr: |
          max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, drill, advice) (gpuwitness:health:watched{pci=""} == 2) * 0 + time()
          or 0 * (max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, drill, advice) (last_over_time(gpuwitness:node_unhealthy:last_seen[1d]) > 0)
            and on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (
              gpuwitness:health:watched{pci=""} == 2
              or max by (node) (gpuwitness:health:watched{pci=""} == 2) and on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) gpuwitness:node_unhealthy:last_seen{advice=""}
              or gpuwitness:health:watched{pci=""} unless on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) last_over_time(gpuwitness:shared_name:last_seen[10m])))
          or 0 * (max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, drill, advice) (last_over_time(gpuwitness:node_unhealthy:last_seen[1d]) > 0)
            < on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) group_left () max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness:health:better_at{pci=""})
            unless on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (last_over_time(gpuwitness:shared_name:last_seen[10m]) unless on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) gpuwitness:agents:count))
          or 0 * (max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, drill, advice) (last_over_time(gpuwitness:node_unhealthy:last_seen[1d]) > 0)
            and on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) gpuwitness:node:retired)
          or max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, drill, advice) (last_over_time(gpuwitness:node_unhealthy:last_seen[1d]) > 0)

      - alert: GpuNodeUnhealthy
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, drill) (gpuwitness:node_unhealthy:last_seen > 0 or gpuwitness:health:watched{pci=""} == 2)
        labels:
          severity: critical
        annotations:
          summary: >-
            {{ $labels.node }} needs a reboot, has a failed switch, or cannot see its GPUs{{ range query (printf "gpuwitness:node_unhealthy:last_seen{node=%q,pci=%q} > 0" $labels.node $labels.pci) }}{{
            if and .Labels.advice (eq .Labels.cluster $labels.cluster) (eq .Labels.cluster_env $labels.cluster_env) (eq .Labels.cluster_name $labels.cluster_name) (eq .Labels.k8s_cluster_name $labels.k8s_cluster_name) }}. {{ .Labels.advice }}{{ end }}{{ end }}
          runbook_url: docs/runbook.md#gpunodeunhealthy

  - name: gpuwitness-warnings
    interval: 1m
    rules:
      - alert: GpuDegraded
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci, drill) (gpuwitness:health:watched{pci!=""} == 1)
        labels:
          severity: warning
        annotations:
          summary: >-
            GPU {{ $labels.pci }} of {{ $labels.node }} is degraded{{ range query (printf "gpuwitness:health:watched{node=%q,pci=%q} == 1" $labels.node $labels.pci) }}{{
            if and .Labels.advice (eq .Labels.cluster $labels.cluster) (eq .Labels.cluster_env $labels.cluster_env) (eq .Labels.cluster_name $labels.cluster_name) (eq .Labels.k8s_cluster_name $labels.k8s_cluster_name) }}. {{ .Labels.advice }}{{ end }}{{ end }}
          runbook_url: docs/runbook.md#gpudegraded

      - alert: GpuNodeDegraded
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, drill) (gpuwitness:health:watched{pci=""} == 1)
        labels:
          severity: warning
        annotations:
          summary: >-
            {{ $labels.node }} has a problem beside its GPUs{{ range query (printf "gpuwitness:health:watched{node=%q,pci=%q} == 1" $labels.node $labels.pci) }}{{
            if and .Labels.advice (eq .Labels.cluster $labels.cluster) (eq .Labels.cluster_env $labels.cluster_env) (eq .Labels.cluster_name $labels.cluster_name) (eq .Labels.k8s_cluster_name $labels.k8s_cluster_name) }}. {{ .Labels.advice }}{{ end }}{{ end }}
          runbook_url: docs/runbook.md#gpunodedegraded

      # The controller's and the gateway's series are about no node. "job" only stands in front of the cluster's labels.
      - alert: GpuRemediationStopped
        expr: max by (job, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness_remediation_breaker_open) == 1
        labels:
          severity: critical
        annotations:
          summary: So many GPU nodes have failed at once that none is remediated
          runbook_url: docs/runbook.md#gpuremediationstopped

      - alert: GpuRemediationStuck
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness_remediation_step{step=~"stuck|inspection"})
        labels:
          severity: warning
        annotations:
          summary: '{{ $labels.node }} stays cordoned and waits for a person'
          runbook_url: docs/runbook.md#gpuremediationstuck

      - alert: GpuRemediationFailing
        # A controller that has died would otherwise only let the two alerts above resolve.
        expr: |
          min by (job, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness_remediation_up) == 0
          or max by (job, cluster, cluster_env, cluster_name, k8s_cluster_name) (last_over_time(gpuwitness_remediation_up[1d]))
            unless max by (job, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness_remediation_up)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The remediation controller cannot do its work
          runbook_url: docs/runbook.md#gpuremediationfailing

      # Route the next three to a receiver that does not depend on the gateway.
      - alert: GpuGatewayDown
        expr: |
          max by (job, cluster, cluster_env, cluster_name, k8s_cluster_name) (last_over_time(gpuwitness_gateway_open_cases[1d]))
          unless max by (job, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness_gateway_open_cases)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The gateway is not scraped, so GPU alerts may reach nobody
          runbook_url: docs/runbook.md#gpugatewaydown

      - alert: GpuGatewayFailing
        expr: |
          max by (job, cluster, cluster_env, cluster_name, k8s_cluster_name) (
            gpuwitness_gateway_prometheus_up == 0 and gpuwitness_gateway_open_cases > 0
            or gpuwitness_gateway_webhooks_total{result="refused"} > gpuwitness_gateway_webhooks_total{result="refused"} offset 15m)
        for: 5m
        labels:
          severity: critical
        annotations:
          summary: The gateway refuses webhooks, or gets no complete answer from Prometheus
          runbook_url: docs/runbook.md#gpugatewayfailing

      - alert: GpuOutboxStuck
        expr: |
          max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, channel) (
            gpuwitness_outbox_cards > 0 and gpuwitness_cards_delivered_total == gpuwitness_cards_delivered_total offset 5m
            or gpuwitness_cards_dropped_total > gpuwitness_cards_dropped_total offset 30m)
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: Messages for {{ $labels.channel }} are not being delivered
          runbook_url: docs/runbook.md#gpuoutboxstuck

  # These read a series of every node, and can wait.
  - name: gpuwitness-nodes
    interval: 2m
    rules:
      # A node's count of agents, where it is more than one.
      - record: gpuwitness:agents:count
        expr: count by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (count by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, instance) (gpuwitness_paused)) > 1

      # Two machines had this name when one of them was last unhealthy, and now one is silent. The other may be healthy.
      - record: gpuwitness:namesake:away
        expr: |
          max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (last_over_time(gpuwitness:shared_name:last_seen[1d]))
            > max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (last_over_time({__name__=~"gpuwitness:(gpu|node)_unhealthy:last_seen"}[1d]) > 0) - 420
          unless on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) gpuwitness:agents:count

      # The series of a pod that has restarted can stay for five minutes, and are no second machine.
      - record: gpuwitness:shared_name:last_seen
        expr: |
          max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness:agents:count and gpuwitness:agents:count offset 3m and gpuwitness:agents:count offset 7m) * 0 + time()
          or max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (last_over_time(gpuwitness:shared_name:last_seen[1d]) and on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) gpuwitness:namesake:away)

      - alert: GpuNodeNameShared
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness:agents:count)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: '{{ $value }} agents report as {{ $labels.node }}; give each machine one agent, and its own name or cluster label'
          runbook_url: docs/runbook.md#gpunodenameshared

      # When each that was unhealthy was last seen better, for an end of which the agent has no record. The series of a
      # pod that is gone can stay for five minutes, and do not count. Nor does one of two machines that share a name.
      - record: gpuwitness:health:better_at
        expr: |
          max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, pci) (
            {__name__=~"gpuwitness_(gpu|node)_health"} < 2
            and on (node, pci) last_over_time({__name__=~"gpuwitness:(gpu|node)_unhealthy:last_seen"}[1d]) > 0
            unless on (node, instance) timestamp(gpuwitness_paused) < on (node) group_left ()
              min by (node) (last_over_time({__name__=~"gpuwitness:(gpu|node)_unhealthy:last_seen"}[1d]) > 0)
            unless on (node) (last_over_time(gpuwitness:shared_name:last_seen[10m])
              unless on (node) count by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (count by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, instance) (gpuwitness_paused)) > 1)
          ) * 0 + time()

      # Not "up == 0": a target that service discovery has dropped has no such series. Every agent has gpuwitness_paused.
      - record: gpuwitness:agent:scraped
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (timestamp(gpuwitness_paused))

      # Since when each agent has failed to answer, while Prometheus still looks for it.
      - record: gpuwitness:agent:down
        expr: |
          min by (node, cluster, cluster_env, cluster_name, k8s_cluster_name, job, instance) (
            (last_over_time(gpuwitness:agent:down[10m]) or on (node, job, instance) gpuwitness_paused offset 150s * 0 + time())
            and on (job, instance) up == 0
            unless on (job, instance) gpuwitness_no_gpus offset 150s)

      # A silent node is kept for almost two hours, and for as long as it is unhealthy or a target. For the fleet's view too.
      - record: gpuwitness:agent:last_seen
        expr: |
          max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness:agent:scraped)
          or on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (last_over_time(gpuwitness:agent:scraped[105m])) > time() - 105 * 60
          or on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness:gpu_unhealthy:last_seen > 0 or gpuwitness:node_unhealthy:last_seen > 0)
          or on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness:agent:down)

      - record: gpuwitness:node:renamed
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (label_replace(last_over_time(gpuwitness_node_renamed[2h]), "node", "$1", "former_node", "(.*)"))

      # Nodes that have been silent since "gpuwitness retire" told the gateway of them, or since they were renamed.
      - record: gpuwitness:node:retired
        expr: |
          max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (
            label_join(gpuwitness:agent:last_seen < time() - 30, "retired_cluster", "", "cluster", "cluster_env", "cluster_name", "k8s_cluster_name")
            < on (node, retired_cluster) group_left () max by (node, retired_cluster) (
              label_replace(gpuwitness_node_retired, "node", "$1", "retired_node", "(.*)")
              or label_join(gpuwitness:node:renamed, "retired_cluster", "", "cluster", "cluster_env", "cluster_name", "k8s_cluster_name")))

      - record: gpuwitness:node:no_gpus
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness_no_gpus)

      # Ten minutes let a reboot pass, and the "for" lets Prometheus scrape everyone after its own outage.
      - alert: GpuAgentSilent
        expr: |
          max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness:agent:last_seen < time() - 480)
          unless on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) gpuwitness:node:retired
          unless on (node, cluster, cluster_env, cluster_name, k8s_cluster_name) last_over_time(gpuwitness:node:no_gpus[2h])
        for: 2m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.node }} has not been heard for ten minutes, so GPU faults there go unseen
          runbook_url: docs/runbook.md#gpuagentsilent

      - alert: GpuPluginDown
        expr: max by (node, cluster, cluster_env, cluster_name, k8s_cluster_name) (gpuwitness_source_up{source="device_plugin"} == 0)
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The device plugin on {{ $labels.node }} is refused, has a rival, or leaves a GPU out
          runbook_url: docs/runbook.md#gpuplugindown
