# OpenAI, and servers that speak its API. The upstream's URL includes /v1.
url: https://api.openai.com/v1
api_key_env: OPENAI_API_KEY
base_url_env: [OPENAI_BASE_URL, OPENAI_API_BASE]

model: true

match_headers: [openai-beta]

ignore:
  json: [$.user, $.metadata, $.prompt_cache_key, $.safety_identifier]

reply_credentials:
  json: [$.client_secret.value]

volatile:
  headers: [openai-organization, openai-processing-ms, openai-project]
  json: [$.id, $.created, $.created_at, $.system_fingerprint, $.usage, "$..tool_calls[*].id"]

# Most of these are a 429, like the rate limit. The billing codes can be a 400.
refused:
  when: &spent
    - "@.error.code == 'insufficient_quota' || @.error.type == 'insufficient_quota'"
    - "match(@.error.code, 'billing_hard_limit_reached|billing_not_active')"
    - "match(@.error.code, 'credit_balance_exhausted|.*_(spend|usage)_limit_exceeded')"
  spent: *spent

# A chat ends in the default marker. Some servers leave out the `event:` lines of a response.
stream_end:
  - "event: response.completed"
  - "event: response.incomplete"
  - "event: response.failed"
  - "@.type == 'response.completed' || @.type == 'response.incomplete' || @.type == 'response.failed'"

error_body: {error: {message: "{message}", type: invalid_request_error, code: "{code}"}}

routes:
  - {path: "*/async/*", kind: sequence}
  - {path: ["*/completions", "*/responses"], methods: [POST], read_only: true, sampled: true,
     needs_stream_end: true}
  - path: "*/embeddings"
    methods: [POST]
    read_only: true
    # Jina's late chunking embeds the whole list as one text.
    batch: {items: input, results: data, index: index, whole_if: "@.late_chunking == true",
            totals: [usage.prompt_tokens, usage.total_tokens, usage.cost]}
  - {path: ["*/responses/compact", "*/audio/speech", "*/audio/transcriptions", "*/audio/translations",
            "*/images/edits", "*/images/generations", "*/images/variations"],
     methods: [POST], read_only: true, sampled: true}
  # Other servers generate text here too.
  - {path: [/messages, "*/v1/messages", "*/completion", "*/ocr"], methods: [POST], read_only: true, sampled: true}
  - {path: ["*/moderations", "*/rerank", "*/decisions", "*/content_provenance_checks", "*/responses/input_tokens",
            # Other servers add these.
            "*/classify", "*/detokenize", "*/embed", "*/pooling", "*/reranking", "*/score", "*/tokenize",
            "*/contextualizedembeddings", "*/multimodalembeddings", "*/messages/count_tokens"],
     methods: [POST], read_only: true}
  - {path: "*/vector_stores/*/search", methods: [POST], read_only: true, model: false}
  - {path: "*/models", methods: [GET], kind: probe}

# The rest is jobs and stored objects: a POST creates one and a GET polls it.
other_routes: sequence
