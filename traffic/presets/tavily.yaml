# Tavily. X-Tavily-Access-Mode is not matched: the SDK adds it whenever the key is absent, as it is in replay.
url: https://api.tavily.com
api_key_env: TAVILY_API_KEY

credentials:
  query: [tavilyApiKey]

ignore:
  json: [$.timeout]

volatile:
  json: [$.request_id, $.response_time, $.usage, "$.results[*].score"]

refused:
  statuses: [432, 433]

failed:
  - "@.failed_results[0]"

error_body: {detail: {error: "{message}"}, code: "{code}"}

success:
  - {path: [/search, /extract, /crawl, /map], methods: [POST], when: "length(@.results) >= 0"}

routes:
  - path: /search
    methods: [POST]
    read_only: true
    search: {count: max_results, default_count: 5, snippet: content, text: raw_content,
             include_domains: include_domains, exclude_domains: exclude_domains,
             exact_unless: {include_answer: false, include_images: false, include_domains_mode: restrict}}
  - path: /extract
    methods: [POST]
    read_only: true
    reads_pages: true
    read: {page: urls, pages: urls, results: results, text: raw_content}
    batch: {items: urls, results: [results, failed_results], echo: url, totals: usage.credits}
  - {path: [/crawl, /map], methods: [POST], read_only: true, reads_pages: true}
  - {path: [/research/*, /feedback], kind: sequence}
  - {path: /usage, kind: probe}
