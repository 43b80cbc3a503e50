# Chroma. For a server of your own, give it a URL such as http://localhost:8000, without /api/v2.
url: https://api.trychroma.com
api_key_env: CHROMA_API_KEY
api_key_header: "X-Chroma-Token: {key}"

credentials:
  headers: [x-chroma-token]

volatile:
  headers: [chroma-trace-id]

# A spent quota is a 400.
refused:
  when: &spent ["search(@.error, 'Quota') || search(@.message, '[Qq]uota exceeded')"]
  spent: *spent

error_body: {error: "{code}", message: "{message}"}

success:
  - {path: ["*/collections/*/query", "*/collections/*/get", "*/collections/*/search"], methods: [POST], when: "length(@.ids) >= 0"}

expected:
  - "search(@.message, 'already exists')"

routes:
  - {path: ["*/collections/*/query", "*/collections/*/get", "*/collections/*/search"], methods: [POST], read_only: true}
  - {path: ["*/v?/auth/identity", "*/v?/heartbeat", "*/v?/healthcheck", "*/v?/version", "*/v?/pre-flight-checks"],
     methods: [GET], kind: probe}

# Any other POST writes, and a GET polls: a count may grow while another program adds.
other_routes: sequence
