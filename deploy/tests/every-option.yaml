# Values for chart.sh that take the branches which the defaults leave out.
imagePullSecrets: [service-images]
tlsSecret: tls
extraEnv:
  - {name: OTEL_EXPORTER_OTLP_ENDPOINT, value: "http://collector:4318"}
  - {name: OTEL_EXPORTER_OTLP_HEADERS, valueFrom: {secretKeyRef: {name: otel, key: headers}}}
networkPolicy:
  clientsFrom: [{namespaceSelector: {matchLabels: {team: skills}}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {team: monitoring}}}]
coordinator:
  service: {type: LoadBalancer, annotations: {example.com/internal: "true"}}
  nodeSelector: {pool: services}
  keepRunsDays: 30
  blobStore: {url: "s3://evidence/trials", secret: bucket-keys}
worker:
  image: claude:1
  slots: 3
  longestTrialSeconds: 7200
  providerKeysSecret: provider-keys
  allowNetwork: true
  allowEnv: [TASK_TOKEN]
  baseUrl: https://models.example
  maxUnavailable: 25%
  tolerations: [{key: spot, operator: Exists}]
sandbox:
  allowOpenNetwork: true
  runtimeClass: gvisor
  # Helm would print this as 2e+06.
  diskMb: 2000000
  nodeSelector: {pool: trials}
  tolerate: [trials]
  imagePullSecrets: [task-images]
autoscaling:
  kind: hpa
  metricLabels: {release: skilltrial}
