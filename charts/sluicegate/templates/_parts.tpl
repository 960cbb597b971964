{{/* Each of these takes a dict whose "root" is the chart's context. */}}

{{- define "sluicegate.labels" -}}
app.kubernetes.io/name: sluicegate
app.kubernetes.io/instance: {{ .root.Release.Name | quote }}
{{- with .component }}
app.kubernetes.io/component: {{ . }}
{{- end }}
{{- with .server }}
sluicegate/server: {{ . | quote }}
{{- end }}
{{- end }}

{{/* Where a "key" is kept, as {name, key}. */}}
{{- define "sluicegate.kept" -}}
{{- $elsewhere := get .root.Values.secretKeys .key | default dict -}}
{name: {{ $elsewhere.name | default .root.Values.secretName | quote }}, key: {{ $elsewhere.key | default .key | quote }}}
{{- end }}

{{- define "sluicegate.confined" -}}
allowPrivilegeEscalation: false
readOnlyRootFilesystem: true
seccompProfile: {type: RuntimeDefault}
runAsUser: {{ .user | int64 }}
runAsGroup: {{ .group | int64 }}
runAsNonRoot: {{ ne (int64 .user) 0 }}
capabilities: {drop: [ALL], add: {{ .add | default list | toJson }}}
{{- end }}

{{- define "sluicegate.pod" -}}
automountServiceAccountToken: false
enableServiceLinks: false
imagePullSecrets: {{ toJson .root.Values.imagePullSecrets }}
nodeSelector: {{ toJson .settings.nodeSelector }}
tolerations: {{ toJson .settings.tolerations }}
affinity: {{ toJson .settings.affinity }}
terminationGracePeriodSeconds: {{ add .settings.lingerSeconds .settings.drainSeconds 10 }}
{{- end }}

{{/* Sluicegate's own container. Its volumeMounts come last, so that a caller can add one. */}}
{{- define "sluicegate.container" -}}
{{- $values := .root.Values -}}
{{- $scheme := ternary "HTTP" "HTTPS" (empty $values.tlsSecret) -}}
name: sluicegate
image: {{ required "Sluicegate's image isn't set; build compose/Dockerfile, push it, and give --set image=NAME" $values.image | quote }}
command: {{ concat (list "sluicegate" "pod") .arguments | toJson }}
securityContext: {{- include "sluicegate.confined" (dict "user" 10001 "group" 10001) | nindent 2 }}
resources: {{ toJson .resources }}
terminationMessagePolicy: FallbackToLogsOnError
env:
  # Keys are optional, so that Sluicegate starts and says which is missing.
  - name: SLUICEGATE_STORE
    valueFrom:
      secretKeyRef: {{ set (include "sluicegate.kept" (dict "root" .root "key" "postgres-url") | fromYaml) "optional" true | toJson }}
  - {name: SLUICEGATE_DRAIN, value: {{ .settings.drainSeconds | quote }}}
  {{- if $values.upstreamCa }}
  - {name: SLUICEGATE_UPSTREAM_CA, value: /etc/sluicegate/trust/upstream.pem}
  {{- end }}
  {{- with .oidc }}
  # The file is read once. Its name has its digest, so that a change replaces the pod.
  - {name: SLUICEGATE_OIDC, value: /etc/sluicegate/trust/oidc-{{ . }}.json}
  {{- end }}
  {{- if $values.storeCa }}
  - {name: PGSSLROOTCERT, value: /etc/sluicegate/trust/store.pem}
  {{- end }}
  {{- if $values.tlsSecret }}
  - {name: SLUICEGATE_TLS_CERT, value: /etc/sluicegate/tls/tls.crt}
  - {name: SLUICEGATE_TLS_KEY, value: /etc/sluicegate/tls/tls.key}
  {{- end }}
  {{- range $name, $value := $values.env }}
  - {name: {{ quote $name }}, value: {{ quote $value }}}
  {{- end }}
ports:
  - {name: admin, containerPort: 15081}
  {{- if .arguments }}
  - {name: mcp, containerPort: 15082}
  {{- end }}
# The server starts after this one has passed, and by then its files and its way out have to be there.
startupProbe: {httpGet: {path: /readyz, port: 15081, scheme: {{ $scheme }}}, periodSeconds: 1, timeoutSeconds: 6, failureThreshold: 300}
readinessProbe: {httpGet: {path: /readyz, port: 15081, scheme: {{ $scheme }}}, periodSeconds: 3, timeoutSeconds: 6}
livenessProbe: {httpGet: {path: /healthz, port: 15081, scheme: {{ $scheme }}}, periodSeconds: 10, timeoutSeconds: 10, failureThreshold: 6}
{{- if .drains }}
# The kubelet would stop a sidecar last. This one has to close the gateway first, and its server waits for that.
lifecycle:
  preStop: {exec: {command: [sh, -c, "sleep {{ .settings.lingerSeconds }}; kill 1"]}}
{{- end }}
volumeMounts:
  - {name: rules, mountPath: /etc/sluicegate/rules, readOnly: true}
  - {name: trust, mountPath: /etc/sluicegate/trust, readOnly: true}
  {{- if $values.tlsSecret }}
  - {name: tls, mountPath: /etc/sluicegate/tls, readOnly: true}
  {{- end }}
  - {name: keys, mountPath: /run/keys, readOnly: true}
  - {name: state, mountPath: /var/lib/sluicegate}
  - {name: tmp, mountPath: /tmp}
{{- end }}

{{- define "sluicegate.volumes" -}}
- {name: rules, configMap: {name: {{ .root.Release.Name }}-rules}}
- {name: trust, configMap: {name: {{ .root.Release.Name }}-trust}}
{{- with .root.Values.tlsSecret }}
- {name: tls, secret: {secretName: {{ quote . }}}}
{{- end }}
- {name: state, emptyDir: {medium: Memory}}
- {name: tmp, emptyDir: {}}
- name: keys
  projected:
    sources: {{- if not .keys }} []{{ end }}
      {{- range .keys }}
      {{- $kept := include "sluicegate.kept" (dict "root" $.root "key" .) | fromYaml }}
      - secret: {name: {{ quote $kept.name }}, optional: true, items: [{key: {{ quote $kept.key }}, path: {{ quote . }}}]}
      {{- end }}
{{- end }}

{{/* The certificates are read once, so a change to them replaces the pods. */}}
{{- define "sluicegate.annotations" -}}
{{- merge (dict "sluicegate/trust" (cat .root.Values.upstreamCa .root.Values.storeCa | sha256sum)) .settings.podAnnotations | toJson }}
{{- end }}
