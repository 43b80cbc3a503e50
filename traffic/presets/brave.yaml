# Brave Search. User-Agent can change its results too, but is not matched: it changes with every library upgrade.
url: https://api.search.brave.com
api_key_env: BRAVE_SEARCH_API_KEY
api_key_header: "X-Subscription-Token: {key}"

match_headers: [api-version, cache-control, x-loc-*]

volatile:
  json: [$..age, $..fetched_content_timestamp, $.summarizer, $.rich.hint.callback_key, "$.locations.results[*].id"]

routes:
  - path: /res/v1/web/search
    read_only: true
    search: {send: query, headers: {accept: application/json}, query: q, count: count, default_count: 20,
             results: web.results, may_omit_results: true, snippet: description, exact_unless: {offset: 0}}
  - {path: /res/v1/summarizer/*, kind: sequence}
  - {path: /res/v1/*, methods: [GET], read_only: true}
