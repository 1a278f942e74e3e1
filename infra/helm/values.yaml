image:
  # Where you pushed the image that `make dist` builds.
  repository: ""
  # By default the chart's appVersion.
  tag: ""

replicas: 2

# A secret with two keys: url, which is MEMANTO_DB, and checkpoint.key.
secret: memanto-mcp

# A config map with the certificate authorities that sign the database's certificate, if those are not public, as on RDS.
databaseCA:
  configMap: ""
  key: ca.pem

# Further variables, such as MEMANTO_RETENTION.
env: {}

resources:
  requests: {cpu: 250m, memory: 1Gi}
  limits: {memory: 2Gi}

ingress:
  # With no host there is no ingress.
  host: ""
  className: ""
  tlsSecret: memanto-mcp-tls
  annotations: {}
