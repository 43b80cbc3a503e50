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

refused:
  when: ["search(@.error.message, 'credit balance is too low')"]

outage:
  - "@.type == 'error' && match(@.error.type, 'api_error|overloaded_error')"

failed:
  - "@.type == 'error'"

stream_end: ["event: message_stop", "@.type == 'message_stop'"]

error_body: {type: error, error: {type: invalid_request_error, message: "{message}"}}

routes:
  - {path: /v1/messages, methods: [POST], read_only: true, sampled: true, needs_stream_end: true}
  - {path: [/v1/messages/count_tokens, /v1/complete, /v1/chat/completions], methods: [POST], read_only: true}
  - {path: /v1/models*, kind: probe}
  # The same calls, at gateways and clouds, or where the upstream's URL ends in /v1.
  - {path: [/messages, "*/v1/messages"], methods: [POST], read_only: true, needs_stream_end: true}
  - {path: ["*/messages/count_tokens", "*/invoke", "*/invoke-with-response-stream", "*:rawPredict",
            "*:streamRawPredict"], methods: [POST], read_only: true}

# The rest is jobs and stored objects: a POST creates one and a GET polls it.
other_routes: sequence
