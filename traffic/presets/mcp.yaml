# An MCP server, over Streamable HTTP at a `url` or on stdio by a `command`. Every call goes to one
# path, so `tools` says what `routes` says elsewhere.
protocol: mcp

# Tavily's DEFAULT_PARAMETERS changes answers. Mcp-Param-* repeat arguments, and a server that asks
# for them refuses a call that is sent again without them.
match_headers: [default_parameters, mcp-param-*]

ignore:
  json: [$.id, $.params._meta, "$[?@.jsonrpc].id", "$[?@.jsonrpc].params._meta"]

credentials:
  headers: [x-firecrawl-api-key]
  query: [exaApiKey, tavilyApiKey]

volatile:
  headers: [mcp-session-id]
  json: [$.result._meta, "$.result.content[*]._meta"]

# Brave sets isError when a search has no hits, which is an answer like any other.
failed:
  - "@.error"
  - "@.result.isError == true && !@.result.content[?@.text == 'No web results found']"

outage:
  - "@.error.code == -32603"

error_body: {jsonrpc: "2.0", id: null, error: {code: -32600, message: "{message}", data: {code: "{code}"}}}

# Only names that say whose tool it is: another server's `search` or `fetch` may do anything.
tools:
  - {name: [brave_web_search, firecrawl_search, tavily_search, web_search_exa], read_only: true}
  - {name: [tavily_extract, web_fetch_exa], read_only: true, reads_pages: true}
  - {name: firecrawl_scrape, reads_pages: true}
