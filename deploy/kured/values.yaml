# What kured's own Helm chart needs on GPU nodes.
configuration:
  # A pod that hangs in the driver ends only with the reboot. By default kured waits for it without end, and keeps its
  # lock meanwhile.
  skipWaitForDeleteTimeout: 60
  period: 2m # by default it looks once an hour
tolerations:
  - operator: Exists # GPU nodes are often tainted
