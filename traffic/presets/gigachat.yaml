# GigaChat. Its certificates need the Russian Trusted Root CA as `ca_file`. The SDK chooses its paths by how
# its base URL ends, so no variable points it at the proxy, which intercepts it.
# For its login, add a second upstream with this preset and the URL https://ngw.devices.sberbank.ru:9443.
extends: openai
url: https://api.giga.chat
api_key_env: GIGACHAT_ACCESS_TOKEN

volatile:
  headers: [x-session-id]
  json: [$.expires_at, $.exp, $..functions_state_id, "$.data[*].usage"]

error_body: {status: 400, message: "{message}", code: "{code}"}

success:
  - {path: "*/v2/chat/completions", when: "@.messages[0]"}

routes:
  - {path: ["*/oauth", "*/token"], methods: [POST], kind: probe, model: false}
  # The event that ends a stream of version 2 is not known.
  - {path: "*/v2/chat/completions", methods: [POST], read_only: true, sampled: true, needs_stream_end: false}
  - {path: ["*/tokens/count", "*/ai/check", "*/functions/convert", "*/functions/validate"], methods: [POST],
     read_only: true}
  - {path: "*/balance", methods: [GET], kind: probe}
