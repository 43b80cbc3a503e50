# Brave Search. User-Agent can change its results too, but is not matched: it changes with every library upgrade.
url: https://api.search.brave.com
api_key_env: BRAVE_SEARCH_API_KEY
api_key_header: "X-Subscription-Token: {key}"

match_headers: [api-version, cache-control, x-loc-*]

volatile:
  json: [$..age, $..fetched_content_timestamp, $.summarizer, $.rich.hint.callback_key, "$.locations.results[*].id"]

# A wrong or missing key is a 422, as a bad parameter is. A plan that lacks an endpoint is a 400.
refused:
  when:
    - "match(@.error.code, 'SUBSCRIPTION_.*|OPTION_NOT_IN_PLAN|RESOURCE_NOT_ALLOWED|RATE_LIMITED')"
    - "@.error.meta.errors[?@.loc[1] == 'x-subscription-token']"
    - &spent "match(@.error.code, 'QUOTA_LIMITED|USAGE_LIMIT_EXCEEDED|CREDIT_EXHAUSTED')"
  spent: [*spent]

# An empty search has no `web`.
success:
  - {path: /res/v1/web/search, when: "@.type == 'search' || @.query || @.web"}

routes:
  - path: /res/v1/web/search
    read_only: true
    search: {send: query, headers: {accept: application/json}, query: q, count: count, default_count: 20,
             results: web.results, may_omit_results: true, snippet: description, exact_unless: {offset: 0}}
  - {path: /res/v1/summarizer/*, kind: sequence}
  - {path: /res/v1/*, methods: [GET], read_only: true}
