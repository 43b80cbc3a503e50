# Elasticsearch and OpenSearch.
url: http://localhost:9200
api_key_env: ELASTIC_API_KEY
api_key_header: "Authorization: ApiKey {key}"

# These choose whose documents a search may see.
match_headers: [es-security-runas-user, securitytenant]

credentials:
  headers: [es-secondary-authorization, x-amz-security-token]

volatile:
  headers: [x-found-handling-*, x-opaque-id]
  json: [$.took, "$.responses[*].took", $._scroll_id, $.pit_id]

# A 200 may hold the hits of only some shards, or of only some searches.
outage:
  - "@.timed_out == true || @._shards.failed > 0 && !@.result"
  - "@.responses[?@.error || @.timed_out == true || @._shards.failed > 0]"
  - "@.docs[?@.error]"

failed:
  - "@.errors == true"

error_body: {error: {type: "{code}", reason: "{message}", root_cause: [{type: "{code}", reason: "{message}"}]}}

# `filter_path` may leave an empty object.
success:
  - {path: ["*/_search", "*/_knn_search"], when: ["@.hits || @.aggregations || @.suggest || @.took", "length(@) == 0 && @ != ''"]}
  - {path: "*/_msearch", when: "@.responses"}

expected:
  - "@.error.type == 'resource_already_exists_exception'"

routes:
  # These make a document, whatever its id is.
  - {path: ["*/_doc/*", "*/_create/*", "*/_update/*"], methods: [POST], kind: sequence}
  - path: ["*/_search", "*/_search/template", "*/_msearch", "*/_msearch/template", "*/_knn_search", "*/_mget",
           "*/_explain/*", "*/_analyze", "*/_field_caps", "*/_termvectors*", "*/_mtermvectors", "*/_terms_enum",
           "*/_validate/query", "*/_rank_eval", /_query]
    methods: [GET, POST]
    read_only: true
  # A client may count until its documents have been indexed.
  - {path: "*/_count", methods: [GET, POST], kind: sequence, read_only: true}
  - {path: ["*/_doc/*", "*/_source/*"], methods: [GET, HEAD], read_only: true}
  - {path: /, methods: [GET, HEAD], kind: probe}

# Any other POST writes, or moves a cursor as a scroll does. A GET polls.
other_routes: sequence
