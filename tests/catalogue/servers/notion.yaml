config: {command: npx, args: [-y, "@notionhq/notion-mcp-server"], env: {NOTION_TOKEN: made-up-notion-0123456789}}
arguments: {parent: {page_id: 59833787-2cf9-4fdf-8782-e53db20768a5}}
replies:
  POST api.notion.com/v1/search: {results: [{title: Roadmap}]}
  POST api.notion.com/v1/pages: {id: new-page}
calls:
  API-post-search: {sends: [POST api.notion.com/v1/search], says: Roadmap}
  API-post-page:
    - {sends: [POST api.notion.com/v1/pages], says: new-page}
    # Some hosts send an object as its JSON text, which the server accepts.
    - {arguments: {parent: '{"page_id": "59833787-2cf9-4fdf-8782-e53db20768a5"}'}, says: new-page}
