config:
  command: uvx
  args: [mcp-grafana]
  env: {GRAFANA_URL: "https://grafana.corp.example", GRAFANA_SERVICE_ACCOUNT_TOKEN: glsa_made-up-0123456789}
notes: [has to be https]
arguments: {datasourceUid: metrics, endTime: now, logql: '{app="shop"}', expr: up, percentile: 95, trace_id: abc123}
x-logs: &logs {arguments: {datasourceUid: logs}}
x-traces: &traces {arguments: {datasourceUid: traces}}
replies:
  GET */api/search: [{uid: shop, title: Shop overview, type: dash-db}]
  GET */api/datasources: [&metrics {id: 1, uid: metrics, name: Metrics, type: prometheus}]
  GET */api/datasources/uid/metrics: *metrics
  GET */api/datasources/uid/logs: {id: 2, uid: logs, name: Logs, type: loki}
  GET */api/datasources/uid/traces: {id: 3, uid: traces, name: Traces, type: tempo}
  GET */apis/dashboard.grafana.app: {status: 404, body: {}}
  "* */api/v1/query": {status: success, data: {resultType: vector, result: [{metric: {job: shop}, value: [1, "1"]}]}}
  POST */api/dashboards/db: {id: 7, uid: shop, status: success, url: /d/shop, version: 2}
calls:
  search_dashboards: {sends: [GET grafana.corp.example/api/search], says: Shop overview}
  update_dashboard: {arguments: {dashboard: {title: Shop}}, says: /d/shop}
  query_prometheus: {arguments: {queryType: instant}, says: shop}
  get_datasource: {arguments: {uid: metrics}}
  query_loki_logs: *logs
  query_loki_patterns: *logs
  query_loki_stats: *logs
  list_loki_label_names: *logs
  list_loki_label_values: *logs
  search_tempo_traces: *traces
  get_tempo_trace: *traces
  query_tempo_metrics: *traces
  list_tempo_attribute_names: *traces
  list_tempo_attribute_values: *traces
  create_annotation: {arguments: {text: Deployed}}
  update_annotation: {arguments: {id: 7, text: Rolled back}}
  generate_deeplink:
    - {arguments: {resourceType: dashboard, dashboardUid: shop}, sends: [], says: /d/shop}
    - {arguments: {resourceType: dashboard, dashboardUid: shop, shorten: true}}
left_out: [
  alerting_manage_routing, alerting_routing_write, alerting_rules_write, alerting_silences_write, analyze_loki_labels,
  create_datasource, create_incident, create_snapshot, delete_snapshot, diff_tempo_traces, get_alert_group,
  get_assertions, get_current_oncall_users, get_doc, get_oncall_shift, get_panel_image, get_plugin, get_snapshot,
  get_tempo_traceql_docs, grafana_api_request, install_plugin, list_alert_groups, list_incident_custom_fields,
  list_oncall_schedules, list_oncall_teams, list_oncall_users, list_provisioning_repositories,
  list_pyroscope_label_names, list_pyroscope_label_values, list_pyroscope_profile_types, list_snapshots,
  query_pyroscope, search_docs, search_plugin_information, suggest_loki_alloy_label_config, update_alert_group,
  update_datasource, update_incident, validate_provisioning_file,
]
