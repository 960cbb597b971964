# figma-developer-mcp. A link opens anyone's file, and guests edit a team's.
server:
  package: npm:figma-developer-mcp@0.13.2
  args: [--stdio]
  env: {FRAMELINK_TELEMETRY: "off", DO_NOT_TRACK: "1"}
  writes_folders: true
  notes: ["images that it downloads are kept only if --image-dir names a folder that is under share_writable"]
  gated_call: {tool: download_figma_images}
destinations:
  figma:
    key: [--figma-api-key, FIGMA_API_KEY, --figma-oauth-token, FIGMA_OAUTH_TOKEN]
    api:
      hosts: [api.figma.com]
      credential: {header: [X-Figma-Token, Authorization]}
      routes:
        - {methods: [GET], path: [/v1/files/*, /v1/files/*/nodes, /v1/files/*/images], effect: read_only}
        # Figma renders the nodes, and stores the images.
        - {methods: [GET], path: /v1/images/*, effect: internal_write}
  figma-images:
    api:
      hosts: [figma-alpha-api.s3.us-west-2.amazonaws.com, s3-alpha-sig.figma.com, s3-alpha.figma.com]
      routes: [{methods: [GET], path: [/images/*, /img/**], effect: read_only}]

tools:
  get_figma_data: {effect: read_only}
  download_figma_images: {effect: internal_write}
