# Ollama. Its SDK's web_search and web_fetch always go to ollama.com, which needs an upstream of its own.
url: http://localhost:11434
api_key_env: OLLAMA_API_KEY
base_url_env: [OLLAMA_HOST]
model: true

ignore:
  json: [$.keep_alive]

volatile:
  json: [$.created_at, $.total_duration, $.load_duration, $.prompt_eval_duration, $.eval_duration]

outage:
  - "@.error && @.error != null"

stream_end: ['"done":true']

error_body: {error: "{message}", code: "{code}"}

routes:
  - {path: [/api/chat, /api/generate, /v1/*completions], methods: [POST], read_only: true, sampled: true}
  - {path: [/api/embed, /api/embeddings, /v1/embeddings, /api/show], methods: [POST], read_only: true}
  - {path: [/, /api/ps, /api/tags, /api/version], kind: probe}
  - {path: [/api/blobs/*, /api/copy, /api/create, /api/pull, /api/push], kind: sequence}
