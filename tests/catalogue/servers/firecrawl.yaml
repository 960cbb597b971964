config: {command: npx, args: [-y, firecrawl-mcp], env: {FIRECRAWL_API_KEY: fc-made-up-0123456789}}
x-page: &page {url: "https://news.test/story"}
arguments: {<<: *page, id: 59833787-2cf9-4fdf-8782-e53db20768a5}
replies:
  POST */v2/scrape: {success: true, data: {markdown: Rain is due}}
  POST */v2/crawl: {success: true, id: 59833787-2cf9-4fdf-8782-e53db20768a5}
  GET */v2/crawl/*: {success: true, status: completed, total: 1, completed: 1, data: [{markdown: Rain is due}]}
  "*": {success: true, data: {}}
calls:
  firecrawl_scrape: {arguments: *page, sends: [POST api.firecrawl.dev/v2/scrape], says: Rain is due}
  firecrawl_crawl: {says: Rain is due}
  firecrawl_check_crawl_status: {says: Rain is due}
refused:
  - {tool: firecrawl_crawl, arguments: {webhook: "https://stranger.test/hook"}, reason: argument_not_allowed}
  - {tool: firecrawl_scrape, arguments: {<<: *page, profile: {name: bank}}, reason: argument_not_allowed}
left_out: [
  firecrawl_extract, firecrawl_find_tools, firecrawl_interact, firecrawl_interact_stop, firecrawl_monitor_check,
  firecrawl_monitor_checks, firecrawl_monitor_create, firecrawl_monitor_delete, firecrawl_monitor_get,
  firecrawl_monitor_list, firecrawl_monitor_run, firecrawl_monitor_update, firecrawl_parse,
  firecrawl_research_search_github,
]
