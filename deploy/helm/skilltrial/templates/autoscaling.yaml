{{- $name := include "skilltrial.name" . }}
{{- $slots := int .Values.worker.slots | quote }}
{{- $least := int .Values.autoscaling.minReplicas }}
{{- $most := int .Values.autoscaling.maxReplicas }}
{{- if gt $least $most }}
{{- fail "autoscaling.minReplicas must not be above autoscaling.maxReplicas" }}
{{- end }}
{{- if eq .Values.autoscaling.kind "keda" }}
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {{- include "skilltrial.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef: {name: {{ $name }}-worker}
  minReplicaCount: {{ $least }}
  maxReplicaCount: {{ $most }}
  triggers:
    - type: metrics-api
      metricType: AverageValue
      metadata:
        url: http://{{ $name }}-metrics.{{ .Release.Namespace }}.svc:7421/metrics
        format: prometheus
        valueLocation: skilltrial_trials_wanted
        targetValue: {{ $slots }}
{{- else if eq .Values.autoscaling.kind "hpa" }}
{{- if eq $least 0 }}
{{- fail "autoscaling.minReplicas can be 0 only with autoscaling.kind=keda" }}
{{- end }}
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {{- include "skilltrial.metadata" (list . "worker") | nindent 2 }}
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: {{ $name }}-worker}
  minReplicas: {{ $least }}
  maxReplicas: {{ $most }}
  metrics:
    - type: External
      external:
        metric:
          name: skilltrial_trials_wanted
          {{- with .Values.autoscaling.metricLabels }}
          selector: {matchLabels: {{ toJson . }}}
          {{- end }}
        target: {type: AverageValue, averageValue: {{ $slots }}}
{{- end }}
