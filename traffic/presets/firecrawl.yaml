# Firecrawl, API version 2.
url: https://api.firecrawl.dev
api_key_env: FIRECRAWL_API_KEY
base_url_env: [FIRECRAWL_API_URL]
# The synchronous SDK drops any path prefix, so this upstream gets a port of its own.
port: 0

# `origin` holds the SDK's version.
ignore:
  json: [$.origin, $.integration, $.timeout]

# Sent on to the page that is scraped.
credentials:
  json: [$..headers.Authorization, $..headers.authorization, $..headers.Cookie, $..headers.cookie]

volatile:
  json: [$.id, $.creditsUsed, $..scrapeId, $..cacheState, $..cachedAt, $..metadata.creditsUsed, $..proxyUsed,
         $..concurrencyLimited, $..concurrencyQueueDurationMs]

failed:
  - "@.success == false || @.data.metadata.statusCode >= 400"

error_body: {success: false, error: "{message}", code: "{code}"}

routes:
  - path: /v2/search
    methods: [POST]
    read_only: true
    search: {count: limit, default_count: 5, results: data.web, may_omit_results: true, snippet: description,
             url: [url, metadata.sourceURL], title: [title, metadata.title], text: markdown,
             envelope: {success: true}, exact_unless: {sources: null}}
  - path: /v2/scrape
    methods: [POST]
    read_only: true
    reads_pages: true
    read: {results: data, url: metadata.sourceURL, title: metadata.title, text: markdown}
  - {path: /v2/map, methods: [POST], read_only: true, reads_pages: true}
  - {path: /v2/team/*, kind: probe}
  - {path: [/v2/crawl/*, /v2/batch/scrape/*, /v2/extract/*, /v2/agent/*, /v2/browser*, /v2/monitor*], kind: sequence}
