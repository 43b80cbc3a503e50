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

# A wrong key is a 401. The 403 for a site that Firecrawl will not read has had several wordings.
refused:
  dead_page:
    - "@.code == 'UNSUPPORTED_SITE'"
    - "search(@.error, '([Ss]ite|URL|[Dd]omain).* ([Nn]ot|no longer) (currently )?[Ss]upported')"
    - "search(@.error, 'not support (this|social)|URL is blocked|robots[.]txt')"

failed:
  - "@.data.metadata.statusCode >= 400"

# These come with a 200, a 408 or a 500.
dead_page:
  when:
    - "match(@.code, 'SCRAPE_(ALL_ENGINES_FAILED|TIMEOUT|(SSL|SITE|DNS_RESOLUTION|UNSUPPORTED_FILE)_ERROR|PDF_.*)')"
    - "search(@.error, 'All scraping engines failed|DNS resolution failed')"

outage:
  - "@.success == false"

success:
  - {path: [/v2/search, /v2/scrape, /v2/map], methods: [POST], when: "@.success == true || length(@.data) >= 0"}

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
  - {path: [/v2/team/*, /v2/concurrency-check], kind: probe}
  - {path: [/v2/crawl/*, /v2/batch/scrape/*, /v2/extract/*, /v2/agent/*, /v2/browser*, /v2/monitor*,
            /v2/scrape/*], kind: sequence}
  # The SDK still has a client for version 1, whose jobs are polled too.
  - {path: /v1/*, methods: [GET], kind: sequence}
