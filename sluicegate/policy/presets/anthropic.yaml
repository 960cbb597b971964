# Anthropic's Messages API. Left out: files, batches, skills, agents and administration.
hosts: [api.anthropic.com]
credential: {header: [x-api-key, Authorization]}
errors:
  body: {type: error, error: {type: permission_error, message: "{message}"}}

# A request that only asks the model. Not in it: the vendor's own tools, mcp_servers, container, and any source that
# is a URL. A field whose shape is "" may be there only if it is null or empty.
x-text: &text {type: text, text: plain, "cache_control citations parsed_output": any}
x-image: &image
  type: image
  source: {type: base64|file, "data media_type file_id": plain}
  cache_control transformations: any
x-document: &document
  type: document
  source: {type: base64|text|content|file, "data media_type file_id": plain, content: [plain, *text, *image]}
  cache_control citations context title: any
x-search-result: &search-result
  {type: search_result, content: *text, "source title": plain, "cache_control citations": any}
x-model-only: &model-only
  model max_tokens stream temperature top_k top_p stop_sequences service_tier speed inference_geo: plain
  metadata thinking tool_choice output_config output_format context_management compaction cache_control: any
  billing_policy diagnostics fallbacks fallback_credit_token: any
  server_timeout_minutes: plain
  container mcp_servers: ""
  system: [plain, *text]
  tools:
    # These are run by the caller.
    type: custom|(bash|text_editor|memory|computer|computer_toolset|browser_toolset)_[0-9]+
    name description strict defer_loading eager_input_streaming max_characters enable_zoom: plain
    display_height_px display_width_px display_number: plain
    allowed_callers: direct
    input_schema input_examples cache_control configs: any
  messages:
    role clear_at: plain
    output_config: any
    content:
      - plain
      - *text
      - *image
      - *document
      - *search-result
      - type: thinking|redacted_thinking|compaction
        thinking signature data content encrypted_content: plain
        cache_control: any
        tool_changes: ""
      - {type: fallback, "from to": {model: plain}, trigger: any}
      - {type: tool_use, "id name toolset_name": plain, "input caller cache_control": any}
      - type: tool_result
        tool_use_id is_error status toolset_name: plain
        cache_control: any
        content:
          - plain
          - *text
          - *image
          - *document
          - *search-result
          - {type: tool_reference|browser_state, "tool_name tabs state_changes cache_control": any}
      # What the vendor's tools did in earlier turns. They run only if the request lists them under tools.
      - {type: server_tool_use|mcp_tool_use, "id name server_name": plain, "input caller cache_control": any}
      - type: (web_search|tool_search|advisor|(bash_|text_editor_)?code_execution)_tool_result
        tool_use_id is_error content caller cache_control: any
      # The caller writes these too, and a document or an image in one could be given by its URL.
      - type: web_fetch_tool_result|mcp_tool_result
        tool_use_id is_error caller cache_control: any
        content:
          - plain
          - *text
          - *image
          - {type: web_fetch_result|web_fetch_tool_result_error, "url retrieved_at error_code": plain, content: *document}

routes:
  - methods: [POST]
    path: &messages [/v1/messages, /v1/messages/count_tokens]
    when: {$: {fits: *model-only}, query: {fits: {beta: plain}}}
    effect: read_only
    output: trusted
    private: false
  - {methods: [POST], path: *messages, effect: external_egress, output: untrusted, private: true}
  - {methods: [GET], path: [/v1/models, /v1/models/*], effect: read_only, output: trusted, private: false}
