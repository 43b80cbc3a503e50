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

outage:
  - "@.result.isError == true"
  # Tavily reports a wrong key in a result that is not marked as an error.
  - "length(@.result.structuredContent.error) > 0 || length(@.result.structuredContent.detail.error) > 0"
  - '@.result.content[?match(@.text, ''[{][ \n]*"error": ?("[^"]|[{])(.|\n|\r)*'')]'

# Brave sets isError when a search has no hits. The others are dead pages, in the words of the reference
# server `fetch` and of srezai, whose tools' names say too little for `tools`.
expected:
  - "@.result.isError == true && @.result.content[?match(@.text, 'No (web |local |news |video |image )?results found[.]?')]"
  - "@.result.isError == true && @.result.content[?search(@.text, 'Failed to fetch (robots[.]txt )?https?://|robots[.]txt [(]http')]"
  - "@.result.isError == true && @.result.content[?search(@.text, '[\\\\[](page_[a-z_]+|site_error|source_blocked|tls_[a-z]+|host_unresolved|read_failed|empty_result)[\\\\]]')]"

# Of those, a dead page is asked for again.
failed:
  - "@.result.isError == true && !@.result.content[?search(@.text, 'results found')]"

# A tool that reads pages has the same isError for a spent key, so only its words tell a dead page.
dead_page:
  when:
    - "@.result.isError == true && !@.result.content[?search(@.text, 'API.?[Kk]ey|[Rr]ate.?[Ll]imit|[Qq]uota|[Cc]redits|Unknown tool|[Tt]ool [^ ]* ?not found')]
       && @.result.content[?search(@.text, '404|410|[Nn]ot [Ff]ound|[Nn]o content|[Dd]ead|CRAWL_|SOURCE_NOT_AVAILABLE|DNS|robots[.]txt|scraping engines failed|no longer supported|not support this')]"

error_body: {jsonrpc: "2.0", id: null, error: {code: -32600, message: "{message}", data: {code: "{code}"}}}

# Only names that say whose tool it is: another server's `search` or `fetch` may do anything.
tools:
  - {name: [brave_web_search, firecrawl_search, tavily_search, web_search_exa], read_only: true}
  - {name: [tavily_extract, web_fetch_exa], read_only: true, reads_pages: true}
  - {name: firecrawl_scrape, reads_pages: true}
