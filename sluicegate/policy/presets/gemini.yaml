# Google's Gemini API. Left out: files, caches, batches, file search stores, tuning, interactions and the Live API.
hosts: [generativelanguage.googleapis.com]
credential: {header: [x-goog-api-key, Authorization], query: key}
errors:
  body: {error: {code: 403, message: "{message}", status: PERMISSION_DENIED}}

# A request that only asks the model. Not in it: any tool that the vendor runs, cachedContent, which may have
# tools of its own, and a file that is given by a URL outside the Files API. The API takes each field in two spellings.
x-inline: &inline {"data mimeType mime_type displayName display_name": plain}
x-file: &file
  fileUri file_uri: https://generativelanguage\.googleapis\.com/v1(beta)?/files/[a-z0-9-]+
  mimeType mime_type displayName display_name: plain
x-content: &content
  role: plain
  parts:
    text thought thoughtSignature thought_signature: plain
    inlineData inline_data: *inline
    fileData file_data: *file
    functionCall function_call videoMetadata video_metadata mediaResolution media_resolution: any
    partMetadata part_metadata: any
    functionResponse function_response:
      id name scheduling willContinue will_continue: plain
      response: any
      parts: {"inlineData inline_data": *inline, "fileData file_data": *file}
    # What the vendor's tools did in earlier turns. They run only if the request lists them under tools.
    executableCode executable_code codeExecutionResult code_execution_result: any
x-generate: &generate
  model store serviceTier service_tier: plain
  contents systemInstruction system_instruction: *content
  generationConfig generation_config safetySettings safety_settings labels: any
  tools: {"functionDeclarations function_declarations computerUse computer_use": any} # These are run by the caller.
  toolConfig tool_config: {"functionCallingConfig function_calling_config": any}
x-embed: &embed
  model title taskType task_type outputDimensionality output_dimensionality: plain
  content: *content

routes:
  # These models search the web with no tool being named.
  - methods: [POST]
    path: ["/v1beta/models/*search*:*Content", "/v1/models/*search*:*Content"]
    effect: external_egress
    output: untrusted
    private: true
  - methods: [POST]
    path: &asking
      - /v1beta/models/*:generateContent
      - /v1beta/models/*:streamGenerateContent
      - /v1beta/models/*:countTokens
      - /v1beta/models/*:embedContent
      - /v1beta/models/*:batchEmbedContents
      - /v1/models/*:generateContent
      - /v1/models/*:streamGenerateContent
      - /v1/models/*:countTokens
      - /v1/models/*:embedContent
      - /v1/models/*:batchEmbedContents
    when:
      $: {fits: [*generate, *embed, {"generateContentRequest generate_content_request": *generate}, {requests: *embed}]}
      # Google's APIs also take fields from the query, and with $ct they read the body in another format.
      query: {fits: {"alt $alt key prettyPrint": plain}}
    effect: read_only
    output: trusted
    private: false
  - {methods: [POST], path: *asking, effect: external_egress, output: untrusted, private: true}
  - methods: [GET]
    path: [/v1beta/models, /v1beta/models/*, /v1/models, /v1/models/*]
    effect: read_only
    output: trusted
    private: false
