# @notionhq/notion-mcp-server. Guests, forms and integrations write pages. A page may be published, and Notion fetches
# the URLs in it, so whatever adds content counts as egress. A write's answer is the whole object, whoever wrote it.
server:
  package: npm:@notionhq/notion-mcp-server@2.5.2
  sources: ["image:docker.io/mcp/notion"]
  gated_call: {tool: API-patch-block-children, arguments: {block_id: a-page}}
destinations:
  notion:
    key: [NOTION_TOKEN, OPENAPI_MCP_HEADERS]
    api:
      hosts: [api.notion.com]
      credential: {header: Authorization}
      errors: {body: {object: error, status: 403, code: restricted_resource, message: "{message}"}}
      routes:
        - {methods: [GET], path: /v1/users/me, effect: read_only, output: trusted}
        - methods: [GET]
          path:
            - /v1/users
            - /v1/users/*
            - /v1/blocks/*
            - /v1/blocks/*/children
            - /v1/pages/*
            - /v1/pages/*/markdown
            - /v1/pages/*/properties/*
            - /v1/comments
            - /v1/databases/*
            - /v1/data_sources/*
            - /v1/data_sources/*/templates
          effect: read_only
        - {methods: [POST], path: [/v1/search, /v1/data_sources/*/query], effect: read_only}
        - methods: [DELETE]
          path: /v1/blocks/{id}
          effect: internal_write
          targets: &id [{path: path.id, kind: text}]
        - methods: [PATCH]
          path:
            - /v1/blocks/{id}
            - /v1/blocks/{id}/children
            - /v1/pages/{id}
            - /v1/pages/{id}/markdown
            - /v1/data_sources/{id}
          targets: *id
        - methods: [POST]
          path: [/v1/pages, /v1/comments, /v1/data_sources, /v1/pages/*/move]
          targets:
            - {path: $.parent.page_id, kind: text}
            - {path: $.parent.block_id, kind: text}
            - {path: $.parent.database_id, kind: text}
            - {path: $.parent.data_source_id, kind: text}

x-read: &read {effect: read_only}
# Content can name a URL, so of it only plain paragraphs can be ungated.
x-block: &block {targets: [{path: $.block_id, kind: text}], ungated_arguments: [$.archived]}
x-page: &page {targets: [{path: $.page_id, kind: text}], ungated_arguments: [$.archived, $.in_trash]}
# The server takes a parent as an object or as its JSON text, which no target can be read from.
x-under: &under {effect: external_egress}

tools:
  API-get-self: {effect: read_only, output: trusted}
  API-get-user: *read
  API-get-users: *read
  API-post-search: *read
  API-get-block-children: *read
  API-retrieve-a-block: *read
  API-retrieve-a-page: *read
  API-retrieve-a-page-property: *read
  API-retrieve-page-markdown: *read
  API-retrieve-a-comment: *read
  API-retrieve-a-database: *read
  API-retrieve-a-data-source: *read
  API-query-data-source: *read
  API-list-data-source-templates: *read
  API-delete-a-block: {<<: *block, effect: internal_write}
  API-patch-block-children:
    <<: *block
    ungated_arguments:
      - $.after
      - $.children[*].object
      - $.children[*].type
      - $.children[*].paragraph.rich_text[*].type
      - $.children[*].paragraph.rich_text[*].text.content
  API-update-a-block: *block
  API-patch-page: *page
  API-update-page-markdown: *page
  API-update-a-data-source: {targets: [{path: $.data_source_id, kind: text}], ungated_arguments: []}
  API-post-page: *under
  API-create-a-comment: *under
  API-create-a-data-source: *under
  API-move-page: *under
