apiVersion: v2
name: sluicegate
description: Runs each MCP server in a pod whose only way out is Sluicegate.
version: 0.1.0
kubeVersion: ">=1.29.0-0" # for sidecar containers
