# Ollama. Its SDK's web_search and web_fetch always go to ollama.com, which needs an upstream of its own.
url: http://localhost:11434
api_key_env: OLLAMA_API_KEY
base_url_env: [OLLAMA_HOST]
model: true

ignore:
  json: [$.keep_alive]

volatile:
  json: [$.created_at, $.total_duration, $.load_duration, $.prompt_eval_duration, $.eval_duration]

success:
  - {path: [/api/chat, /api/generate], when: "@.done == true || @.message || @.response"}
  - {path: /api/web_search, when: "length(@.results) >= 0"}

stream_end: ["@.done == true", "@.type == 'message_stop' || @.type == 'response.completed'",
             "@.type == 'response.incomplete' || @.type == 'response.failed'"]

error_body: {error: "{message}", code: "{code}"}

routes:
  - {path: [/api/chat, /api/generate, /v1/*completions, /v1/messages, /v1/responses], methods: [POST],
     read_only: true, sampled: true, needs_stream_end: true}
  - {path: /api/web_search, methods: [POST], read_only: true, model: false}
  - {path: /api/web_fetch, methods: [POST], read_only: true, model: false, reads_pages: true}
  - path: /api/embed
    methods: [POST]
    read_only: true
    batch: {items: input, results: embeddings, totals: [prompt_eval_count, total_duration]}
  - path: /v1/embeddings
    methods: [POST]
    read_only: true
    batch: {items: input, results: data, index: index, totals: [usage.prompt_tokens, usage.total_tokens]}
  - {path: [/api/embeddings, /api/show], methods: [POST], read_only: true}
  - {path: [/, /api/ps, /api/tags, /api/version, /v1/models*], kind: probe}
  - {path: [/api/blobs/*, /api/copy, /api/create, /api/pull, /api/push], kind: sequence}
