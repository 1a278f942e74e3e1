apiVersion: v2
name: memanto-mcp
description: Servers of memanto-mcp on a PostgreSQL database of your own. It passes helm lint, and has never run on a cluster.
type: application
version: 0.3.0
appVersion: 0.3.0
