#!/usr/bin/env bash
# Prints deploy/kubernetes/gpuwitness.yaml: the chart with its defaults, for kubectl apply. It needs helm on PATH.
set -euo pipefail
cat <<'YAML'
# Made from deploy/helm by ./dev chart. Replace localhost/gpuwitness with the place to which you pushed the image.
# It only observes; docs/kubernetes.md has the rest.
apiVersion: v1
kind: Namespace
metadata:
  name: gpuwitness
  labels:
    pod-security.kubernetes.io/enforce: privileged
YAML
helm template gpuwitness "$(dirname "$0")/../deploy/helm" --namespace gpuwitness | grep -v '^ *$'
