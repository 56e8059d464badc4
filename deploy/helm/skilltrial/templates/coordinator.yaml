{{- $self := list . "coordinator" }}
{{- $tokens := include "skilltrial.tokenSecret" . }}
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "skilltrial.metadata" $self | nindent 2 }}
---
apiVersion: v1
kind: Service
metadata: {{- include "skilltrial.metadata" $self | nindent 2 }}
  {{- with .Values.coordinator.service.annotations }}
  annotations: {{ toJson . }}
  {{- end }}
spec:
  type: {{ .Values.coordinator.service.type }}
  selector: {{- include "skilltrial.labels" $self | nindent 4 }}
  ports:
    - {name: grpc, port: 7420, targetPort: grpc}
---
# Apart from the other, so that a load balancer never exposes the port that needs no token.
apiVersion: v1
kind: Service
metadata: {{- include "skilltrial.metadata" (list . "metrics") | nindent 2 }}
spec:
  clusterIP: None
  selector: {{- include "skilltrial.labels" $self | nindent 4 }}
  ports:
    - {name: metrics, port: 7421, targetPort: metrics}
---
apiVersion: apps/v1
kind: StatefulSet
metadata: {{- include "skilltrial.metadata" $self | nindent 2 }}
spec:
  # One process owns the store.
  replicas: 1
  # Under the default policy, an upgrade never replaces a pod that fails to start.
  podManagementPolicy: Parallel
  serviceName: {{ include "skilltrial.name" . }}-metrics
  selector:
    matchLabels: {{- include "skilltrial.labels" $self | nindent 6 }}
  template:
    metadata:
      labels: {{- include "skilltrial.labels" $self | nindent 8 }}
    spec:
      {{- include "skilltrial.pod" $self | nindent 6 }}
      automountServiceAccountToken: false
      containers:
        - {{ include "skilltrial.container" $self | indent 10 | trim }}
          args:
            - coordinator
            - --listen=0.0.0.0:7420
            - --metrics-listen=0.0.0.0:7421
            # Below the volume's root, which is not this user's.
            - --data-dir=/var/lib/skilltrial/data
            - --lease-ttl={{ int .Values.coordinator.leaseTtlSeconds }}
            {{- with .Values.coordinator.keepRunsDays }}
            - --keep-runs={{ int . }}
            {{- end }}
            {{- with (.Values.coordinator.blobStore).url }}
            - {{ printf "--blob-store=%s" . | quote }}
            {{- end }}
            {{- if .Values.tlsSecret }}
            - --tls-cert=/etc/skilltrial/tls/tls.crt
            - --tls-key=/etc/skilltrial/tls/tls.key
            {{- end }}
          env:
            - name: SKILLTRIAL_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote $tokens }}, key: client-token}
            - name: SKILLTRIAL_WORKER_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote $tokens }}, key: worker-token}
            {{- range .Values.extraEnv }}
            - {{ toJson . }}
            {{- end }}
          {{- with (.Values.coordinator.blobStore).secret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          ports:
            - {name: grpc, containerPort: 7420}
            - {name: metrics, containerPort: 7421}
          volumeMounts:
            - {name: data, mountPath: /var/lib/skilltrial}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.tlsSecret }}
            - {name: tls, mountPath: /etc/skilltrial/tls, readOnly: true}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        {{- with .Values.tlsSecret }}
        - name: tls
          secret: {secretName: {{ quote . }}}
        {{- end }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        {{- with .Values.coordinator.storage.className }}
        storageClassName: {{ quote . }}
        {{- end }}
        resources:
          requests: {storage: {{ quote .Values.coordinator.storage.size }}}
