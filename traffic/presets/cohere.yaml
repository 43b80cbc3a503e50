# Cohere, API versions 1 and 2, and OpenAI's shape under /compatibility.
extends: openai
url: https://api.cohere.com
api_key_env: CO_API_KEY
base_url_env: [CO_API_URL]

volatile:
  headers: [num_chars, num_tokens, x-debug-trace-id, x-endpoint-monthly-call-limit, x-trial-endpoint-*]
  json: [$.generation_id, $.response_id, $.meta]

refused:
  statuses: [498]
  spent:
    - "search(@.message, 'API calls / month')"

stream_end: ["@.type == 'message-end'", "@.event_type == 'stream-end'"]

error_body: {message: "{message}", code: "{code}", error: {message: "{message}"}}

success:
  - {path: "*/chat", when: ["length(@.message) > 0 && @.finish_reason || @.message.content || length(@.text) >= 0",
                            "@.type == 'message-end' || @.event_type == 'stream-end'"]}

routes:
  - {path: "*/chat", methods: [POST], read_only: true, sampled: true, needs_stream_end: true}
  - {path: ["*/generate", "*/summarize"], methods: [POST], read_only: true, sampled: true}
  # Version 1 gives one plain list of vectors, unless it is asked for types.
  - path: "*/v1/embed"
    methods: [POST]
    read_only: true
    batch: {items: texts, results: [embeddings, texts], totals: &totals [meta.billed_units.input_tokens, meta.tokens.input_tokens],
            whole_if: "@.embedding_types[0] || @.images[0]"}
  - path: "*/embed"
    methods: [POST]
    read_only: true
    batch:
      items: texts
      results: [embeddings.float, embeddings.int8, embeddings.uint8, embeddings.binary, embeddings.ubinary,
                embeddings.base64, texts]
      totals: *totals
      whole_if:
        - "@.images[0] || @.inputs[0]"
        - "@.embedding_types[?!match(@, 'float|u?int8|u?binary|base64')]"
  - {path: "*/check-api-key", methods: [POST], kind: probe}
