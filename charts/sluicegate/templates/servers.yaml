{{- $known := list }}
{{- range .Values.rules.servers }}{{ $known = append $known .name }}{{ end }}
{{- range $name, $_ := .Values.servers }}
{{- if not (has $name $known) }}{{ fail (printf "The rules have no server %s; remove it from servers, or correct its name" $name) }}{{ end }}
{{- end }}

{{- range .Values.rules.servers }}
{{- $name := printf "%s-%s" $.Release.Name .label }}
{{- if gt (len $name) 63 }}{{ fail (printf "%s is longer than 63 characters; shorten the server's or the release's name" $name) }}{{ end }}
{{- $settings := mergeOverwrite (deepCopy $.Values.defaults) (get $.Values.servers .name | default dict) }}
{{- $labels := include "sluicegate.labels" (dict "root" $ "component" "server" "server" .label) }}
{{- $pod := dict "root" $ "settings" $settings "resources" $settings.sidecarResources "arguments" (list .name) "keys" .keys "drains" .fronted }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: {{ $settings.replicas }}
  strategy: {rollingUpdate: {maxUnavailable: 0, maxSurge: 100%}}
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{ include "sluicegate.annotations" $pod }}
    spec:
      {{- include "sluicegate.pod" $pod | nindent 6 }}
      {{- with .container }}
      securityContext: {fsGroup: {{ .group | int64 }}, fsGroupChangePolicy: OnRootMismatch}
      # Each starts once the one before it has succeeded, or for the sidecar once it answers.
      initContainers:
        - name: fence
          image: {{ quote $.Values.image }}
          command: [sluicegate-pod-fence]
          securityContext: {{- include "sluicegate.confined" (dict "user" 0 "group" 0 "add" (list "NET_ADMIN")) | nindent 12 }}
          resources: {requests: {cpu: 10m, memory: 16Mi}, limits: {cpu: "1", memory: 64Mi}}
          terminationMessagePolicy: FallbackToLogsOnError
        - restartPolicy: Always
          {{- include "sluicegate.container" $pod | nindent 10 }}
            - {name: provided, mountPath: /run/sluicegate}
      containers:
        - name: server
          image: {{ quote .image }}
          {{- with .command }}
          command: {{ toJson . }}
          {{- end }}
          {{- with .args }}
          args: {{ toJson . }}
          {{- end }}
          {{- with .workdir }}
          workingDir: {{ quote . }}
          {{- end }}
          securityContext: {{- include "sluicegate.confined" . | nindent 12 }}
          resources: {requests: {{ toJson $settings.requests }}, limits: {{ toJson .limits }}}
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            {{- range .secretEnv }}
            - {name: {{ .name }}, valueFrom: {secretKeyRef: {{ include "sluicegate.kept" (dict "root" $ "key" .key) }}}}
            {{- end }}
            {{- range .env }}
            - {{ toJson . }}
            {{- end }}
          {{- if .listening }}
          stdin: {{ not (empty .adopt) }}
          lifecycle:
            {{- with .adopt }}
            postStart: {exec: {command: {{ toJson . }}}}
            {{- end }}
            preStop: {exec: {command: {{ toJson .outlast }}}}
          startupProbe: {exec: {command: {{ toJson .listening }}}, periodSeconds: 1, timeoutSeconds: 10, failureThreshold: 300}
          livenessProbe: {exec: {command: {{ toJson .listening }}}, periodSeconds: 20, timeoutSeconds: 15, terminationGracePeriodSeconds: 5}
          {{- end }}
          volumeMounts:
            - {name: provided, mountPath: /run/sluicegate, readOnly: true}
            - {name: provided, subPath: ca.pem, mountPath: /etc/ssl/certs/ca-certificates.crt, readOnly: true}
            # Every name resolves, so the cluster's search domains would be taken for part of a host's name.
            - {name: provided, subPath: resolv.conf, mountPath: /etc/resolv.conf, readOnly: true}
            {{- range $number, $mount := .mounts }}
            - {name: mount-{{ $number }}, mountPath: {{ quote .target }}, readOnly: {{ .readOnly | default false }}}
            {{- end }}
      volumes:
        {{- include "sluicegate.volumes" $pod | nindent 8 }}
        - {name: provided, emptyDir: {}}
        {{- range $number, $mount := .mounts }}
        - name: mount-{{ $number }}
          {{- if .claim }}
          persistentVolumeClaim: {claimName: {{ quote .claim }}}
          {{- else }}
          emptyDir: {medium: Memory}
          {{- end }}
        {{- end }}
      {{- else }}
      containers:
        - {{ include "sluicegate.container" $pod | indent 10 | trim }}
      volumes: {{- include "sluicegate.volumes" $pod | nindent 8 }}
      {{- end }}
{{- if .fronted }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  sessionAffinity: {{ $settings.sessionAffinity }}
  ports: [{name: mcp, port: 8082, targetPort: 15082}]
{{- end }}
{{- if gt (int $settings.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- $labels | nindent 6 }}
{{- end }}
{{- end }}
