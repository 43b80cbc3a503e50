# LightRAG's server (lightrag-hku 1.4 and 1.5).
api_key_env: LIGHTRAG_API_KEY
api_key_header: "X-API-Key: {key}"

# One server can hold several indexes.
match_headers: [lightrag-workspace]

reply_credentials:
  headers: [x-new-token]
  json: [$.access_token]

volatile:
  json: [$..created_at, $.response, $.response_time, $.progress, $.metadata.keywords]

outage:
  # With its model down, /query still answers 200. A true "nothing found" ends in [no-context].
  - "@.llm_generated == false && @.response == 'No relevant context found for the query.'"

# Only the routes that imitate Ollama have an end marker.
stream_end: ["@.done == true"]

error_body: {status: failure, message: "{message}", detail: "{message}", code: "{code}"}

routes:
  - {path: [/query, /query/data, /query/stream], methods: [POST], read_only: true, sampled: true, lists_files: true}
  - {path: [/api/chat, /api/generate], methods: [POST], read_only: true, sampled: true, needs_stream_end: true}
  - {path: [/health, /auth-status, /login], kind: probe}
  - {path: /documents/paginated, kind: sequence, read_only: true}
  # Under /documents, a GET polls and everything else changes the index.
  - {path: [/documents, /documents/*], kind: sequence}
  - {path: [/graphs, /graph/*], methods: [GET], read_only: true}
  - {path: /graph/*, kind: sequence}
