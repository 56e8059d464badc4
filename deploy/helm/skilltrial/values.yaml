# Required: your build of images/service/Dockerfile, or of claude.Dockerfile beside it.
image: ""
imagePullPolicy: IfNotPresent
# Names of Secrets in the release's namespace.
imagePullSecrets: []

# A Secret with the keys `client-token` and `worker-token`. Without it the chart makes both, and
# keeps them across upgrades. Set it if `helm template` renders the chart, as under Argo CD: that
# can't see the last tokens, and would make new ones each time.
tokenSecret: ""

# A kubernetes.io/tls Secret that also has `ca.crt`. The certificate must name
# <coordinator's Service>.<namespace>.svc, and whatever name clients use.
tlsSecret: ""

# Variables for both services, as in a container's `env`. OTEL_* go here.
extraEnv: []

probeTimeoutSeconds: 5

# Who may connect, each as a NetworkPolicy's `from`. An empty list admits anyone.
networkPolicy:
  # To the coordinator's gRPC port, besides the workers.
  clientsFrom: []
  # To both services' metrics, which need no token. KEDA's operator is one such caller.
  metricsFrom: []

coordinator:
  leaseTtlSeconds: 60
  # Deletes each run, with its evidence, this many days after its end. 0: never.
  keepRunsDays: 0
  # An S3-compatible bucket for evidence, which then leaves the volume below.
  blobStore:
    # s3://BUCKET/PREFIX, or https://HOST/BUCKET/PREFIX.
    url: ""
    # A Secret with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, and any other AWS_* variables.
    secret: ""
  service:
    # Beyond ClusterIP, set tlsSecret too, or tokens travel in the clear.
    type: ClusterIP
    annotations: {}
  # An upgrade can't change these.
  storage:
    size: 20Gi
    # SQLite needs working file locks: use a block volume, not NFS. Default: the cluster's.
    className: ""
  resources:
    requests: {cpu: 100m, memory: 256Mi}
  nodeSelector: {}
  tolerations: []

worker:
  # Default: `image`. Sandboxes get the guest and Claude Code from it too.
  image: ""
  # Ignored under autoscaling.
  replicas: 2
  # Trials at once, for each worker.
  slots: 4
  # The longest trial, with its sandbox's start and its grading. A worker that is told to stop
  # gets this long to finish, and a minute more to deliver.
  longestTrialSeconds: 1500
  # A Secret whose keys become the workers' variables, such as ANTHROPIC_API_KEY.
  providerKeysSecret: ""
  # An Anthropic-compatible endpoint, without /v1.
  baseUrl: ""
  # Whether sandboxes may reach, through their worker, the hosts that a run asks for. A client can
  # then list any address that the worker can reach.
  allowNetwork: false
  # The names of the workers' variables that tasks may have, if their run allows them too.
  allowEnv: []
  cacheGb: 10
  # How many workers the draining of nodes may take at once.
  maxUnavailable: 1
  resources:
    requests: {cpu: 250m, memory: 512Mi}
  nodeSelector: {}
  tolerations: []

sandbox:
  # Required: the image of tasks that name none, such as your build of images/sandbox/Dockerfile.
  image: ""
  # Default: <release's namespace>-sandbox. Keep nothing else in it: whoever can create pods in a
  # namespace can read its Secrets.
  namespace: ""
  # If false, it must exist and admit Pod Security's `baseline` level.
  createNamespace: true
  # Run even where NetworkPolicy is not enforced. Agents can then reach whatever a pod can.
  allowOpenNetwork: false
  runtimeClass: ""
  diskMb: 10240
  nodeSelector: {}
  # Keys of taints.
  tolerate: []
  # Names of Secrets in the sandboxes' namespace, for the tasks' images and the workers'.
  imagePullSecrets: []

# Keeps a slot for each trial that is queued or running.
autoscaling:
  # none, keda or hpa. KEDA reads the coordinator itself. `hpa` needs an adapter that serves
  # skilltrial_trials_wanted as an external metric.
  kind: none
  # Only KEDA can go to 0.
  minReplicas: 1
  maxReplicas: 10
  # For `hpa`: labels that pick this release's series, if the adapter has several.
  metricLabels: {}
