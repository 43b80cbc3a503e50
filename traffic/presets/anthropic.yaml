# Anthropic. The upstream's URL has no /v1.
url: https://api.anthropic.com
api_key_env: ANTHROPIC_API_KEY
api_key_header: "x-api-key: {key}"
base_url_env: [ANTHROPIC_BASE_URL]
model: true

match_headers: [anthropic-beta, anthropic-version]

ignore:
  json: [$.metadata]

credentials:
  json: ["$.mcp_servers[*].authorization_token"]

volatile:
  headers: [anthropic-organization-id]
  json: [$.id, $..usage, $.message.id, "$.content[*].id"]

# Spent credit and a spend limit of your own are a 400, which only its message tells from a bad
# request. The monthly cap of a tier is a 429. An error in a stream has no status, only a type.
refused:
  when:
    - "search(@.error.message, 'credit balance is too low|organization has been disabled')"
    - "search(@.error.message, 'You have reached your .*usage limits')"
    - "match(@.error.type, '(authentication|billing|permission|rate_limit)_error')"
  spent:
    - "@.error.details.error_code == 'enforced_spend_limit_reached'"

stream_end: ["event: message_stop", "@.type == 'message_stop'"]

error_body: {type: error, error: {type: invalid_request_error, message: "{message}"}}

routes:
  - {path: /v1/messages, methods: [POST], read_only: true, sampled: true, needs_stream_end: true}
  - {path: [/v1/complete, /v1/chat/completions], methods: [POST], read_only: true, sampled: true}
  - {path: ["*/messages/count_tokens", "*/count-tokens:rawPredict"], methods: [POST], read_only: true}
  - {path: /v1/models*, kind: probe}
  # The same calls, at gateways and clouds, or where the upstream's URL ends in /v1.
  - {path: [/messages, "*/v1/messages"], methods: [POST], read_only: true, sampled: true, needs_stream_end: true}
  - {path: ["*/invoke", "*/invoke-with-response-stream", "*:rawPredict", "*:streamRawPredict"], methods: [POST],
     read_only: true, sampled: true}

# The rest is jobs and stored objects: a POST creates one and a GET polls it.
other_routes: sequence
