{{- with .Values.networkPolicy }}
{{- if .enabled }}
{{- $policy := . }}
{{- range $component := list "server" "console" }}
{{- $labels := include "sluicegate.labels" (dict "root" $ "component" $component) }}
{{- $isServer := eq $component "server" }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ $.Release.Name }}-{{ $component }}
  labels: {{- $labels | nindent 4 }}
spec:
  podSelector:
    matchLabels: {{- $labels | nindent 6 }}
  policyTypes: [Ingress, Egress]
  # A rule with no peers would admit everyone, so it is left out.
  ingress:
    {{- with ternary $policy.agents $policy.operators $isServer }}
    - {from: {{ toJson . }}, ports: [{port: {{ ternary 15082 15081 $isServer }}}]}
    {{- end }}
    {{- with $policy.scrapers }}
    - {from: {{ toJson . }}, ports: [{port: 15081}]}
    {{- end }}
  egress: {{ concat $policy.dns $policy.store (ternary (concat $policy.outside $policy.private) list (or $isServer (not (empty $.Values.console.oidc)))) | toJson }}
{{- end }}
{{- end }}
{{- end }}
