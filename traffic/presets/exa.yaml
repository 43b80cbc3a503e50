# Exa.
url: https://api.exa.ai
api_key_env: EXA_API_KEY
api_key_header: "x-api-key: {key}"
base_url_env: [EXA_BASE_URL]

match_headers: [exa-beta]

volatile:
  json: [$.requestId, $.searchTime, $.costDollars, "$.results[*].crawlDate", "$.statuses[*].source"]

# A wrong key is a 401, and a plan that lacks a feature is a 403 with another tag.
refused:
  dead_page:
    - "match(@.tag, 'ROBOTS_FILTER_FAILED|SOURCE_NOT_AVAILABLE|PROHIBITED_CONTENT|CONTENT_FILTER_ERROR')"
    - "search(@.error, 'robots[.]txt')"

failed:
  - "@.statuses[?@.status == 'error']"

dead_page:
  when: ["match(@.tag, 'FETCH_DOCUMENT_ERROR|NO_CONTENT_FOUND|CRAWL_.*')"]

success:
  - {path: [/search, /contents, /findSimilar], methods: [POST], when: "length(@.results) >= 0 || @.choices[0] || @.type"}

routes:
  - path: /search
    methods: [POST]
    read_only: true
    search: {count: numResults, snippet: [highlights, summary], text: text,
             include_domains: includeDomains, exclude_domains: excludeDomains,
             exact_unless: {stream: false, context: false, outputSchema: null}}
  - path: /contents
    methods: [POST]
    read_only: true
    reads_pages: true
    read: {page: urls, pages: [urls, ids], fixed: {text: true}, results: results,
           url: [id, url], text: text}
    # A context is one text made of all the pages.
    batch: {items: [urls, ids], results: [results, statuses], echo: [id, url],
            totals: [costDollars.total, costDollars.contents.text, costDollars.contents.highlights,
                     costDollars.contents.summary],
            whole_if: "@.context && @.context != false && @.context != null"}
  - {path: /findSimilar, methods: [POST], read_only: true}
  - {path: /answer, methods: [POST], read_only: true, sampled: true}
  - {path: [/research/*, /agent/*], methods: [GET], kind: sequence}
  - {path: [/agent/*/*/*, /agent/monitors*, /monitors*, /websets/*, /v0/*], kind: sequence}
