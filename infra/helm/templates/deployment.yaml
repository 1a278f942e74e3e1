apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
spec:
  replicas: {{ .Values.replicas }}
  # Two releases must not share a store.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: {{ .Chart.Name }}
      app.kubernetes.io/instance: {{ .Release.Name }}
  template:
    metadata:
      labels:
        app.kubernetes.io/name: {{ .Chart.Name }}
        app.kubernetes.io/instance: {{ .Release.Name }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: 40
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: {{ required "Set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
          ports:
            - {name: http, containerPort: 8787}
          env:
            - name: MEMANTO_DB
              valueFrom:
                secretKeyRef: {name: {{ .Values.secret | quote }}, key: url}
            - {name: MEMANTO_SIGNING_KEY_FILE, value: /keys/checkpoint.key}
            {{- if .Values.databaseCA.configMap }}
            - {name: PGSSLROOTCERT, value: /database-ca/ca.pem}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - {name: {{ $name | quote }}, value: {{ $value | quote }}}
            {{- end }}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            failureThreshold: 6
          resources: {{- toYaml .Values.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: keys, mountPath: /keys, readOnly: true}
            {{- if .Values.databaseCA.configMap }}
            - {name: database-ca, mountPath: /database-ca, readOnly: true}
            {{- end }}
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
      volumes:
        - name: keys
          secret:
            secretName: {{ .Values.secret | quote }}
            defaultMode: 0440
            items:
              - {key: checkpoint.key, path: checkpoint.key}
        {{- if .Values.databaseCA.configMap }}
        - name: database-ca
          configMap:
            name: {{ .Values.databaseCA.configMap | quote }}
            items:
              - {key: {{ .Values.databaseCA.key | quote }}, path: ca.pem}
        {{- end }}
        - {name: data, emptyDir: {}}
        - {name: tmp, emptyDir: {}}
