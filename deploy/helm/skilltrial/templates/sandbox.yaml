{{- $name := include "skilltrial.name" . }}
{{- $namespace := include "skilltrial.sandboxNamespace" . | quote }}
{{- if .Values.sandbox.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $namespace }}
  labels:
    # Not `restricted`, since the guest is root. This also keeps workers from making privileged pods.
    pod-security.kubernetes.io/enforce: baseline
---
{{- end }}
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: {{ $name }}-worker, namespace: {{ $namespace }}}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [create, get, list, delete]
  # A WebSocket starts with a GET, and newer API servers ask for `create` as well.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: {{ $name }}-worker, namespace: {{ $namespace }}}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ $name }}-worker}
subjects:
  - {kind: ServiceAccount, name: {{ $name }}-worker, namespace: {{ quote .Release.Namespace }}}
---
# Not every pod: a worker proves that this is enforced by comparing with pods that it leaves out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: {{ $name }}-deny-all, namespace: {{ $namespace }}}
spec:
  podSelector:
    matchLabels: {skilltrial.dev/network: none}
  policyTypes: [Ingress, Egress]
