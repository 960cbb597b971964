# mcp-grafana. Whoever uses a product writes its logs, labels and traces. A dashboard, an annotation or an alert can hold
# a URL that a viewer or Grafana then loads. Left out: raw requests, plugins, snapshots, contact points and changes to
# data sources, which hold or make keys; OnCall, profiles and the documentation.
server:
  package: pypi:mcp-grafana@2.1.1
  sources: [mcp-grafana]
  env: {GRAFANA_USAGE_STATS: disabled}
  notes: ["it works only with a GRAFANA_URL, which has to be https if there is a key"]
  gated_call: {tool: update_dashboard}
destinations:
  grafana:
    host: GRAFANA_URL
    key: [GRAFANA_SERVICE_ACCOUNT_TOKEN, GRAFANA_API_KEY]
    api:
      credential: {header: Authorization}
      errors: {body: {message: "{message}"}}
      routes:
        - {methods: [GET], path: /api/frontend/settings, effect: read_only, at_start: true}
        - methods: [GET]
          path:
            - /api/alertmanager/grafana/api/v2/silence/*
            - /api/alertmanager/grafana/api/v2/silences
            - /api/annotations
            - /api/annotations/tags
            - /api/dashboards/uid/*
            - /api/dashboards/uid/*/versions
            - /api/dashboards/uid/*/versions/*
            - /api/datasources
            - /api/datasources/name/*
            - /api/datasources/uid/*
            - /api/datasources/uid/*/health
            - /api/datasources/proxy/uid/*/api/metrics/query
            - /api/datasources/proxy/uid/*/api/metrics/query_range
            - /api/datasources/proxy/uid/*/api/search
            - /api/datasources/proxy/uid/*/api/v2/search/tags
            - /api/datasources/proxy/uid/*/api/v2/search/tag/*/values
            - /api/datasources/proxy/uid/*/api/v2/traces/*
            - /api/datasources/proxy/uid/*/loki/api/v1/index/stats
            - /api/datasources/proxy/uid/*/loki/api/v1/label/*/values
            - /api/datasources/proxy/uid/*/loki/api/v1/labels
            - /api/datasources/proxy/uid/*/loki/api/v1/patterns
            - /api/datasources/proxy/uid/*/loki/api/v1/query
            - /api/datasources/proxy/uid/*/loki/api/v1/query_range
            - /api/org
            - /api/prometheus/*/api/v1/rules
            - /api/ruler/grafana/api/v1/rule/*/versions
            - /api/search
            - /api/user
            - /api/user/orgs
            - /api/v1/provisioning/alert-rules
            - /api/v1/provisioning/alert-rules/*
            - /apis/dashboard.grafana.app
            - /apis/dashboard.grafana.app/*/namespaces/*/dashboards/*
          effect: read_only
        - methods: [GET, POST]
          path:
            - /api/datasources/uid/*/resources/api/v1/label/*/values
            - /api/datasources/uid/*/resources/api/v1/labels
            - /api/datasources/uid/*/resources/api/v1/metadata
            - /api/datasources/uid/*/resources/api/v1/query
            - /api/datasources/uid/*/resources/api/v1/query_range
            - /api/datasources/proxy/uid/*/api/v1/label/*/values
            - /api/datasources/proxy/uid/*/api/v1/labels
            - /api/datasources/proxy/uid/*/api/v1/metadata
            - /api/datasources/proxy/uid/*/api/v1/query
            - /api/datasources/proxy/uid/*/api/v1/query_range
          effect: read_only
        - methods: [POST]
          path:
            - /api/plugins/grafana-irm-app/resources/api/v1/FieldsService.GetFieldValues
            - /api/plugins/grafana-irm-app/resources/api/v1/IncidentsService.GetIncident
            - /api/plugins/grafana-irm-app/resources/api/v1/IncidentsService.QueryIncidentPreviews
          effect: read_only
        - {methods: [POST], path: /api/folders, effect: internal_write}
        - methods: [POST]
          path:
            - /api/annotations
            - /api/annotations/graphite
            - /api/dashboards/db
            - /api/plugins/grafana-irm-app/resources/api/v1/ActivityService.AddActivity
            - /api/short-urls
            - /apis/dashboard.grafana.app/*/namespaces/*/dashboards
        - {methods: [PUT], path: /apis/dashboard.grafana.app/*/namespaces/*/dashboards/*}
        - {methods: [PATCH], path: /api/annotations/*}
        - {methods: [DELETE], path: /api/annotations/*, effect: internal_write}

x-read: &read {effect: read_only}
x-write: &write {effect: external_egress}

tools:
  user_info: *read
  search_dashboards: *read
  search_folders: *read
  get_dashboard_by_uid: *read
  get_dashboard_panel_queries: *read
  get_dashboard_property: *read
  get_dashboard_summary: *read
  list_dashboard_versions: *read
  list_datasources: *read
  get_datasource: *read
  check_datasources_health: *read
  query_prometheus: *read
  query_prometheus_histogram: *read
  list_prometheus_label_names: *read
  list_prometheus_label_values: *read
  list_prometheus_metric_metadata: *read
  list_prometheus_metric_names: *read
  query_loki_logs: *read
  query_loki_patterns: *read
  query_loki_stats: *read
  list_loki_label_names: *read
  list_loki_label_values: *read
  search_tempo_traces: *read
  get_tempo_trace: *read
  query_tempo_metrics: *read
  list_tempo_attribute_names: *read
  list_tempo_attribute_values: *read
  alerting_rules_read: *read
  alerting_silences_read: *read
  get_annotations: *read
  get_annotation_tags: *read
  list_incidents: *read
  get_incident: *read
  generate_deeplink:
    - {<<: *read, when: {$.shorten: {one_of: [false], absent: true}}}
    - *write
  create_folder: {effect: internal_write}
  delete_annotation: {effect: internal_write}
  update_dashboard: *write
  create_annotation: *write
  update_annotation: *write
  add_activity_to_incident: *write
