{{- if not .Values.rules.files }}
{{- fail "There are no rules; run `sluicegate helm --rules PATH >rules.json`, and add -f rules.json" }}
{{- end }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-rules
  labels: {{- include "sluicegate.labels" (dict "root" .) | nindent 4 }}
data:
  {{- range .Values.rules.files }}
  {{ quote .name }}: {{ toJson .text }}
  {{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-trust
  labels: {{- include "sluicegate.labels" (dict "root" .) | nindent 4 }}
data:
  upstream.pem: {{ toJson .Values.upstreamCa }}
  store.pem: {{ toJson .Values.storeCa }}
  {{- with .Values.console.oidc }}
  oidc-{{ toJson . | sha256sum }}.json: {{ toJson . | toJson }}
  {{- end }}
