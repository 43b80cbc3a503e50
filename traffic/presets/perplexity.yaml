# Perplexity. Its chats search the web, so they are sources, as its /search is.
extends: openai
url: https://api.perplexity.ai
api_key_env: PERPLEXITY_API_KEY
base_url_env: [PERPLEXITY_BASE_URL]

volatile:
  json: [$.server_time, "$.results[*].last_updated", "$.search_results[*].last_updated"]

hosted_search:
  - {path: ["*/completions", "*/sonar"], when: "@.disable_search != true"}
  - {path: ["*/responses", "*/agent"], when: "@.preset || @.tools[?@.type == 'fetch_url']"}

success:
  - {path: /search, methods: [POST], when: "length(@.results) >= 0"}
  - {path: "*/async/*", when: "@.id"}
  - {path: "*/sonar", methods: [POST], when: "@.choices[0]"}

routes:
  - path: /search
    methods: [POST]
    read_only: true
    model: false
    search: {count: max_results}
  - {path: ["*/sonar", "*/agent"], methods: [POST], read_only: true, sampled: true}
