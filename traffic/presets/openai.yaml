# OpenAI, and servers that speak its API. The upstream's URL includes /v1.
url: https://api.openai.com/v1
api_key_env: OPENAI_API_KEY
base_url_env: [OPENAI_BASE_URL, OPENAI_API_BASE]

model: true

match_headers: [openai-beta]

ignore:
  json: [$.user, $.metadata]

reply_credentials:
  json: [$.client_secret.value]

volatile:
  headers: [openai-organization, openai-processing-ms, openai-project]
  json: [$.id, $.created, $.created_at, $.system_fingerprint, $.usage, "$..tool_calls[*].id"]

refused:
  when: &spent ["@.error.code == 'insufficient_quota'"]
  spent: *spent

outage:
  - "@.error && @.error != null"
  - "@.type == 'error' || @.type == 'response.failed'"

stream_end: ["event: response.completed"]

error_body: {error: {message: "{message}", type: invalid_request_error, code: "{code}"}}

routes:
  - {path: ["*/completions", "*/responses"], methods: [POST], read_only: true, sampled: true}
  - {path: ["*/embeddings", "*/moderations", "*/rerank"], methods: [POST], read_only: true}
  - {path: "*/models", methods: [GET], kind: probe}
  # Jobs and stored objects: a POST creates one and a GET polls it.
  - {path: ["*/batches*", "*/conversations*", "*/files*", "*/fine_tuning/*", "*/responses/*", "*/threads*",
            "*/uploads*", "*/vector_stores*"], kind: sequence}
