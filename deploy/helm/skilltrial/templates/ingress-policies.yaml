{{- range $component := list "coordinator" "worker" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "skilltrial.metadata" (list $ $component) | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "skilltrial.labels" (list $ $component) | nindent 6 }}
  policyTypes: [Ingress]
  ingress:
    - ports: [{port: 7421}]
      {{- with $.Values.networkPolicy.metricsFrom }}
      from: {{ toJson . }}
      {{- end }}
    {{- if eq $component "coordinator" }}
    - ports: [{port: 7420}]
      {{- with $.Values.networkPolicy.clientsFrom }}
      from:
        - podSelector:
            matchLabels: {{- include "skilltrial.labels" (list $ "worker") | nindent 14 }}
        {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
{{- end }}
