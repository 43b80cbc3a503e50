# Amazon Bedrock. Give it your region's URL, such as https://bedrock-runtime.eu-central-1.amazonaws.com.
# A signature covers the host, the path and the body. So no variable points the SDK at the proxy, which
# intercepts it, and no batch is taken apart.
extends: openai
api_key_env: AWS_BEARER_TOKEN_BEDROCK

match_headers: [anthropic-beta, anthropic-version, x-amzn-bedrock-*]

ignore:
  json: [$.requestMetadata]

credentials:
  headers: [x-amz-security-token]

volatile:
  headers: [x-amzn-bedrock-invocation-latency]
  json: [$.metrics, $..toolUseId, $.p]

# A spent quota is a 400, which only its message tells from a bad request.
refused:
  when:
    - "search(@.message, '[Ss]ervice quota|[Tt]oo many (requests|tokens)')"
  spent:
    - "search(@.message, '[Ss]ervice quota|tokens per day')"

error_body: {message: "{message}", code: "{code}", error: {message: "{message}"}}

routes:
  - {path: ["*/count-tokens", "*/model/*embed*/invoke", "*/model/*rerank*/invoke",
            "*/guardrail/*/apply"], methods: [POST], read_only: true}
  - {path: ["*/converse", "*/converse-stream"], methods: [POST], read_only: true, sampled: true}
  - {path: ["*/invoke", "*/invoke-with-response-stream"], methods: [POST], read_only: true, sampled: true}
  # Knowledge bases, for a second upstream at bedrock-agent-runtime.
  - {path: "*/knowledgebases/*/retrieve", methods: [POST], read_only: true, model: false}
  - {path: ["*/retrieveAndGenerate", "*/retrieveAndGenerateStream"], methods: [POST],
     read_only: true, sampled: true, model: false}
