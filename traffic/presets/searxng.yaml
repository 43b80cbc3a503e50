# SearXNG, which you host yourself. It must have the json format turned on.
base_url_env: [SEARX_HOST]

match_headers: [accept-language]

volatile:
  json: [$.unresponsive_engines, $.suggestions, $.number_of_results, $..score, $..positions, $..engine, $..engines]

outage:
  - "!@.results[0] && @.unresponsive_engines[0]"

# The other formats are HTML, RSS and CSV.
success:
  - {path: /search, when: ["length(@.results) >= 0", "search(@, '[Ss]ear[Xx]|<rss|title,url')"]}

routes:
  - path: [/search, /]
    read_only: true
    search: {send: query, fixed: {format: json}, query: q, snippet: content, exact_unless: {pageno: 1},
             envelope: {answers: [], infoboxes: [], suggestions: [], unresponsive_engines: []}}
  - {path: [/healthz, /config], kind: probe}
