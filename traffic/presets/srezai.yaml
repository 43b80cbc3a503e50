# srezai web search. Two spellings are in use: the vendor SDK's (/api/v1/search, /api/v1/read) and an older one
# (/v1/search, /v1/read_url). The bare paths serve an upstream whose URL already ends in /v1.
url: https://srezai.ru
api_key_env: SREZAI_API_KEY

volatile:
  json: [$..tookMs, $.credits, $.screenshotUrl, "$.results[*].score", "$.results[*].relevance", $..engine]

refused:
  when:
    - "match(@.code, 'rate_limited|key_limit_reached|trial_limit_reached|insufficient_funds')"
  unless:
    - "match(@.code, 'source_blocked|page_forbidden')"
  spent:
    - "@.reason == 'quota' || match(@.code, 'key_limit_reached|trial_limit_reached')"

failed:
  - "@.code == 'empty_result' || @.degraded == true"
  - "@.pages[?@.error && @.error != null] || @.errors[0]"

expected:
  - "@.code == 'empty_result'"

dead_page:
  when:
    - "match(@.code, 'page_.*|site_error|tls_.*|host_unresolved|(read|extract)_failed|upstream_timeout|ssrf_blocked')"

outage:
  - "match(@.code, 'service_unavailable|search_unavailable')"
  - "@.pages[?match(@.code, 'service_unavailable|rate_limited')]"

success:
  - {path: "*/search", methods: [POST], when: "length(@.results) >= 0"}
  - {path: ["*/read", "*/read_url"], methods: [POST], when: "length(@.markdown) >= 0 || length(@.text) >= 0 || length(@.pages) >= 0"}

# The SDK shows `error` only if it is a string, and retries by `code`.
error_body: {error: "{message}", code: "{code}"}

routes:
  - path: [/api/v1/search, /search]
    methods: [POST]
    read_only: true
    search: &search {count: num, snippet: [content, snippet], text: rawContent,
                     include_domains: includeDomains, exclude_domains: excludeDomains,
                     envelope: {answers: [], suggestions: [], meta: {}}, exact_unless: {pageno: 1}}
  - path: /v1/search
    methods: [POST]
    read_only: true
    search: {<<: *search, snippet: [snippet, content]}
  - path: [/api/v1/read, /read]
    methods: [POST]
    read_only: true
    reads_pages: true
    read: &read {pages: urls, length: [maxChars, max_chars], results: pages, text: [markdown, text],
                 when_cut: {truncated: true, meta: {}}}
  - path: [/v1/read_url, /read_url]
    methods: [POST]
    read_only: true
    reads_pages: true
    read: {<<: *read, text: [text, markdown]}
  - {path: ["*/media", "*/fetch", "*/map", "*/crawl", "*/transcript"], methods: [POST], read_only: true, reads_pages: true}
  - {path: ["*/answer", "*/extract", "*/verify"], methods: [POST], read_only: true, sampled: true}
  - {path: "*/deep", methods: [GET], kind: sequence}
  - {path: "*/whoami", kind: probe}
  # Its answer is a new API key.
  - {path: "*/auth/quick-register", record: false}
