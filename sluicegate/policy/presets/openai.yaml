# OpenAI's Responses, Chat Completions and embeddings. Left out: stored responses, files, vector stores, containers,
# batches, images, audio, realtime and administration.
hosts: [api.openai.com, eu.api.openai.com, us.api.openai.com]
credential: {header: Authorization}
errors:
  body: {error: {message: "{message}", type: permission_error, param: null, code: "{reason}"}}

# Requests that only ask the model. Not in them: the vendor's own tools, web_search_options, a stored prompt, which
# may have tools of its own, and any image, file or sound that is given by its URL. A field whose shape is ""
# may be there only if it is null or empty.
x-inline: &inline "(?s)data:.*"
x-part: &part
  type: input_text|input_image|input_file|input_audio|output_text|refusal|computer_screenshot
  text refusal detail file_id filename: plain
  file_data: &bytes '(?s)data:.*|[\w\s+/=-]*'
  file_url: ""
  image_url audio_url: *inline
  annotations logprobs parsed format prompt_cache_breakpoint: any
x-function: &function
  type: function|custom
  name description strict async defer_loading: plain
  allowed_callers: direct
  parameters output_schema format: any
x-responses: &responses
  model instructions stream store background temperature top_p top_logprobs truncation user include: plain
  max_output_tokens max_tool_calls parallel_tool_calls previous_response_id safety_identifier service_tier: plain
  prompt_cache_key prompt_cache_retention personality: plain
  prompt: ""
  image: {context_compression: plain}
  conversation metadata moderation reasoning text stream_options context_management prompt_cache_options: any
  tool_choice:
    - none|auto|required
    - {type: function|custom|apply_patch|computer|computer_use|computer_use_preview, name: plain}
    - {type: allowed_tools, mode: plain, tools: *function}
  tools: &own-tools
    - *function
    - {type: namespace, "name description": plain, tools: *function}
    # These are run by the caller.
    - type: local_shell|apply_patch|computer|computer_use_preview
      display_height display_width environment: plain
      allowed_callers: direct
  input:
    - plain
    - {type: message, "id role status phase": plain, content: [plain, *part]}
    - type: reasoning|compaction|compaction_trigger|item_reference
      id status encrypted_content created_by: plain
      summary content: {type: summary_text|reasoning_text, text: plain}
    - {type: additional_tools, "id role": plain, tools: *own-tools}
    - type: (function|custom_tool|local_shell|apply_patch|computer)_call(_output)?
      id call_id name namespace status async arguments input created_by: plain
      parsed_arguments caller action actions operation pending_safety_checks acknowledged_safety_checks: any
      output: [plain, *part]
    # What the vendor's search did in earlier turns. It runs only if the request lists it under tools.
    - {type: web_search_call|file_search_call, "id status action queries results": any}
x-chat-part: &chat-part
  type: text|refusal|image_url|input_audio|file
  text refusal: plain
  image_url: {url: *inline, detail: plain}
  input_audio: {"data format": plain}
  file: {file_data: *bytes, "file_id filename": plain}
  prompt_cache_breakpoint: any
x-chat: &chat
  model stream store temperature top_p n seed stop user logprobs top_logprobs modalities verbosity: plain
  max_tokens max_completion_tokens frequency_penalty presence_penalty parallel_tool_calls reasoning_effort: plain
  safety_identifier service_tier prompt_cache_key prompt_cache_retention: plain
  audio metadata moderation logit_bias prediction response_format stream_options prompt_cache_options: any
  functions function_call tool_choice: any
  web_search_options: ""
  tools: {type: function|custom, "function custom": any}
  messages:
    role name refusal tool_call_id: plain
    audio annotations function_call tool_calls parsed: any
    content: [plain, *chat-part]

routes:
  # These models search the web with no tool being named.
  - methods: [POST]
    path: &generate [/v1/responses, /v1/responses/compact, /v1/responses/input_tokens, /v1/chat/completions]
    when: {$.model: {matches: "(?is).*search.*"}}
    effect: external_egress
    output: untrusted
    private: true
  - methods: [POST]
    path: [/v1/responses, /v1/responses/compact, /v1/responses/input_tokens]
    when: {$: {fits: *responses}, query: {absent: true}}
    effect: read_only
    output: trusted
    private: false
  - methods: [POST]
    path: /v1/chat/completions
    when: {$: {fits: *chat}, query: {absent: true}}
    effect: read_only
    output: trusted
    private: false
  # For a text as the input, or none.
  - {methods: [POST], path: *generate, when: {$.input: {fits: plain}}, effect: external_egress, output: untrusted, private: true}
  - methods: [POST]
    path: *generate
    # The input is stored, so a vendor's tool in it could serve a later call that names only the response's id.
    require: {"$.input[?@.type == 'additional_tools'].tools": {fits: *own-tools}}
    effect: external_egress
    output: untrusted
    private: true
  - methods: [POST]
    path: /v1/embeddings
    require: {$: {fits: {"model input dimensions encoding_format user": plain}}}
    effect: read_only
    output: trusted
    private: false
  - {methods: [GET], path: [/v1/models, /v1/models/*], effect: read_only, output: trusted, private: false}
