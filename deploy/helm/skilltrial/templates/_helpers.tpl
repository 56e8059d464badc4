{{/* Short enough that a worker's pod name fits whole in its hostname, which is its name in rows. */}}
{{- define "skilltrial.name" -}}
{{- $name := contains "skilltrial" .Release.Name | ternary .Release.Name (print .Release.Name "-skilltrial") -}}
{{- $name | trunc 39 | trimSuffix "-" -}}
{{- end }}

{{- define "skilltrial.tokenSecret" -}}
{{- .Values.tokenSecret | default (print (include "skilltrial.name" .) "-tokens") -}}
{{- end }}

{{- define "skilltrial.sandboxNamespace" -}}
{{- $namespace := .Values.sandbox.namespace | default (print .Release.Namespace "-sandbox") -}}
{{- if eq $namespace .Release.Namespace -}}
{{- fail "sandbox.namespace must not be the release's: workers could then read its Secrets" -}}
{{- end -}}
{{- $namespace -}}
{{- end }}

{{- define "skilltrial.url" -}}
http{{ if .Values.tlsSecret }}s{{ end }}://{{ include "skilltrial.name" . }}-coordinator.{{ .Release.Namespace }}.svc:7420
{{- end }}

{{/* The rest take (list $ COMPONENT). */}}
{{- define "skilltrial.labels" -}}
app.kubernetes.io/name: skilltrial
app.kubernetes.io/instance: {{ (first .).Release.Name | quote }}
app.kubernetes.io/component: {{ last . }}
{{- end }}

{{- define "skilltrial.metadata" -}}
name: {{ include "skilltrial.name" (first .) }}-{{ last . }}
namespace: {{ (first .).Release.Namespace | quote }}
labels: {{- include "skilltrial.labels" . | nindent 2 }}
{{- end }}

{{- define "skilltrial.pod" -}}
{{- $values := (first .).Values -}}
{{- $own := get $values (last .) -}}
serviceAccountName: {{ include "skilltrial.name" (first .) }}-{{ last . }}
# The links would be variables named SKILLTRIAL_*, like the program's own.
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 1000
  runAsGroup: 1000
  fsGroup: 1000
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}
{{- with $values.imagePullSecrets }}
imagePullSecrets:
  {{- range . }}
  - name: {{ quote . }}
  {{- end }}
{{- end }}
{{- with $own.nodeSelector }}
nodeSelector: {{ toJson . }}
{{- end }}
{{- with $own.tolerations }}
tolerations: {{ toJson . }}
{{- end }}
{{- end }}

{{- define "skilltrial.container" -}}
{{- $values := (first .).Values -}}
{{- $own := get $values (last .) -}}
name: {{ last . }}
image: {{ $own.image | default $values.image | quote }}
imagePullPolicy: {{ $values.imagePullPolicy }}
{{- with $own.resources }}
resources: {{ toJson . }}
{{- end }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
terminationMessagePolicy: FallbackToLogsOnError
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: {{ int $values.probeTimeoutSeconds }}
  periodSeconds: 2
  failureThreshold: 150
readinessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: {{ int $values.probeTimeoutSeconds }}
# Patient, since a needless restart of a worker throws away paid trials.
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  timeoutSeconds: {{ int $values.probeTimeoutSeconds }}
  periodSeconds: 20
  failureThreshold: 6
{{- end }}
