# The service's settings. After a change: systemctl restart gpuwitness
# Every flag of "gpuwitness run --help" can stand here.

# The page, /metrics and the JSON. Anyone who can reach the port can read them, and nobody can change anything.
listen: ":15133"
state-dir: /var/lib/gpuwitness

# Messages, straight from this node. The file holds the bot's address; let only root and the group gpuwitness read it.
# The channels are feishu, dingtalk, wecom, slack, teams, pagerduty and webhook.
#notify: [slack=@/etc/gpuwitness/slack]
#language: zh
#repeat: 30m

# How many GPUs there should be, so that one that is gone before the first start is missed too.
#gpu-count: 8

# How often nvidia-smi is asked. The kernel log is read at once.
#interval: 15s

# Also serve these tools' metric names, for the dashboards that you have.
#compat: [gpud, dcgm]

# Your own class and action for some codes.
#policy: /etc/gpuwitness/policy.yaml

# Checks of the host to turn off; "gpuwitness doctor" lists them.
#skip-checks: [mounts]
