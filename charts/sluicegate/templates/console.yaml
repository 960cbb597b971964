{{- $labels := include "sluicegate.labels" (dict "root" . "component" "console") }}
{{- $pod := dict "root" . "settings" .Values.defaults "resources" .Values.console.resources "arguments" list "keys" (list "admin-token") "drains" true }}
{{- with .Values.console.oidc }}
{{- $_ := set $pod "keys" (list "admin-token" "oidc-secret") }}
{{- $_ := set $pod "oidc" (toJson . | sha256sum) }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  labels: {{- $labels | nindent 4 }}
spec:
  replicas: 1 # No call waits for it.
  selector:
    matchLabels: {{- $labels | nindent 6 }}
  template:
    metadata:
      labels: {{- $labels | nindent 8 }}
      annotations: {{ include "sluicegate.annotations" $pod }}
    spec:
      {{- include "sluicegate.pod" $pod | nindent 6 }}
      containers:
        - {{ include "sluicegate.container" $pod | indent 10 | trim }}
      volumes: {{- include "sluicegate.volumes" $pod | nindent 8 }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ .Release.Name }}
  labels: {{- $labels | nindent 4 }}
spec:
  selector: {{- $labels | nindent 4 }}
  ports: [{name: admin, port: 8081, targetPort: 15081}]
