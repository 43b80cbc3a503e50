# Jina's reader, where the page's URL is the target. For its search, add a second upstream with this preset and
# the URL https://s.jina.ai.
url: https://r.jina.ai
api_key_env: JINA_API_KEY

# Its options are some forty X- headers.
match_headers: [accept, x-*]

ignore:
  headers: [x-forwarded-*, x-real-ip, x-b3-*, x-datadog-*, x-timeout, "*-request-id", "*-correlation-id", "*-trace-*"]

credentials:
  headers: [x-set-cookie, x-proxy-url]

volatile:
  headers: [x-usage-tokens]
  json: [$..usage]

# A dead page is a 200 with a warning, in JSON or in plain text.
failed:
  - "search(@.data.warning, 'Target URL returned error') || search(@, 'Warning: Target URL returned error')"

error_body: {message: "{message}", readableMessage: "{message}", name: "{code}", code: 400}

# A page that does not load at all, or is barred, has a status.
dead_page:
  statuses: [422, 451]
  when: ["search(@.message, 'could not be resolved') || search(@, 'could not be resolved')"]

expected:
  - "search(@.message, 'No search results available')"

routes:
  - path: /
    methods: [GET]
    read_only: true
    search: {send: query, headers: {accept: application/json}, query: q, default_count: 5, results: data,
             snippet: description, text: content}
  - path: [/*, /]
    methods: [GET, POST]
    read_only: true
    reads_pages: true
    read: {send: query, page: "{path}", results: data, text: content}
