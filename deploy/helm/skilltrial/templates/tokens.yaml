{{- if not .Values.tokenSecret }}
{{- $kept := lookup "v1" "Secret" .Release.Namespace (include "skilltrial.tokenSecret" .) }}
apiVersion: v1
kind: Secret
metadata: {{- include "skilltrial.metadata" (list . "tokens") | nindent 2 }}
data:
  {{- range list "client-token" "worker-token" }}
  {{ . }}: {{ dig "data" . (randAlphaNum 43 | b64enc) $kept | quote }}
  {{- end }}
{{- end }}
