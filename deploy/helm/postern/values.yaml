# docs/reference/kubernetes.md is the guide.

# postern's image, for the webhook and the sidecars. Required.
image: ""

# The user of containers that set no runAsUser.
defaultUser: 1000

# Each team has a policy, and is one workload in records, metrics, budgets and quotas.
teams: {}
#  research:
#    namespaces: [research, research-ci]   # They must exist. The default is the team's name.
#    policy: {network_policies: {}}        # Or a policy's text, as from --set-file.
#    credentials:                          # As in postern.yaml, with `secret` in place of `from`.
#      GITHUB_TOKEN:
#        secret: {name: github, key: token}
#        endpoints: [{host: api.github.com}]
#    secrets: [valkey]                     # More Secrets for the sidecar, under /secrets/NAME/.
#    config: {}                            # Keys of postern.yaml, over the ones below.
#    files: {}                             # Files beside postern.yaml, over the ones below.
#    env: {}                               # More variables for the team's containers.

# Keys of postern.yaml for every team, and files to put beside it.
config: {}
files: {}

# The CA that agents trust. By default each namespace gets one of its own, which upgrades keep.
ca:
  create: true # With false, you supply the TLS Secret postern-ca in each namespace.
  cert: "" # Or one CA for all, in PEM.
  key: ""

webhook:
  replicas: 2
  timeoutSeconds: 10
  certificate:
    generation: 1 # Raise it to renew the certificate that the chart made.
    issuerRef: {} # Or have cert-manager issue it, as in {kind: Issuer, name: my-ca}.
  resources:
    requests: {cpu: 10m, memory: 32Mi}
  imagePullSecrets: []
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""

monitoring:
  awaitScrapeSeconds: 25 # How long an ending pod's denials wait for Prometheus. 0 if you have none.
  scrapeInterval: 10s
  operator: auto # A PodMonitor and a PrometheusRule: true, false, or auto where their CRDs exist.
  labels: {} # By which your Prometheus selects those two.
  dashboard: true # A ConfigMap for Grafana's dashboard sidecar.
