apiVersion: v2
name: gpuwitness
description: Tells which NVIDIA GPU is broken now, and keeps it from new work
version: 0.1.0
appVersion: 0.1.0
