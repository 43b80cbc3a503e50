# Qdrant, over REST. A client with `prefer_grpc` does not come through the proxy.
url: http://localhost:6333
api_key_env: QDRANT_API_KEY
api_key_header: "api-key: {key}"

ignore:
  query: [timeout]

volatile:
  json: [$.time, $.usage, $.result.operation_id]

error_body: {status: {error: "{message}"}, code: "{code}"}

success:
  - {path: ["*/collections/*/points*", "*/collections/*/facet"], when: "@.result && @.result != null"}

expected:
  - "search(@.status.error, 'already exists')"

routes:
  - path: ["*/collections/*/points", "*/collections/*/facet",
           "*/points/query", "*/points/query/batch", "*/points/query/groups", "*/points/scroll",
           "*/points/search", "*/points/search/*", "*/points/recommend", "*/points/recommend/*",
           "*/points/discover", "*/points/discover/batch"]
    methods: [POST]
    read_only: true
  # A client may count until its points have been indexed.
  - {path: "*/points/count", methods: [POST], kind: sequence, read_only: true}
  - {path: "*/collections/*/points/*", methods: [GET], read_only: true}
  - {path: [/, /healthz, /livez, /readyz], methods: [GET], kind: probe}

# Any other POST writes, as points/batch does, and a GET polls.
other_routes: sequence
