# Gemini. For Vertex, give it your location's URL, such as https://europe-west4-aiplatform.googleapis.com.
# Both also speak OpenAI's shape, and Vertex hosts other vendors' models.
extends: openai
url: https://generativelanguage.googleapis.com
api_key_env: GEMINI_API_KEY
api_key_header: "x-goog-api-key: {key}"
base_url_env: [GOOGLE_GEMINI_BASE_URL]

match_headers: [anthropic-beta, x-goog-upload-command, x-goog-upload-offset]

# Vertex's labels are for the bill.
ignore:
  json: [$.labels]

# `assertion` is a service account's login, which is signed anew each time.
credentials:
  query: [key]
  form: [assertion]

volatile:
  json: [$.responseId, $.createTime, $.usageMetadata, $..thoughtSignature, $..functionCall.id]

# A wrong key and a barred country are a 400. An error in a stream has its status only in the event.
refused:
  when:
    - "@.error.details[?match(@.reason, 'API_KEY_.*|BILLING_DISABLED|SERVICE_DISABLED')]"
    - "match(@.error.status, 'RESOURCE_EXHAUSTED|UNAUTHENTICATED|PERMISSION_DENIED')"
    - "@.error.status == 'FAILED_PRECONDITION' && search(@.error.message, 'location|country|billing')"
  spent:
    - "@.error.details[?@.violations[?search(@.quotaId, 'PerDay')]]"

error_body: {error: {code: 400, message: "{message}", status: "{code}"}}

routes:
  - {path: ["*:countTokens", "*:computeTokens", "*:embedContent", "*/count-tokens:rawPredict"], methods: [POST],
     read_only: true}
  - {path: ["*:generateContent", "*:streamGenerateContent"], methods: [POST], read_only: true, sampled: true}
  - path: "*:batchEmbedContents"
    methods: [POST]
    read_only: true
    batch: {items: requests, results: embeddings, totals: [usageMetadata.promptTokenCount, usageMetadata.totalTokenCount]}
  - path: "*/models/*embedding*:predict"
    methods: [POST]
    read_only: true
    batch: {items: instances, results: predictions, totals: metadata.billableCharacterCount}
  - {path: ["*:predict", "*:rawPredict", "*:streamRawPredict"], methods: [POST], read_only: true, sampled: true}
  - {path: "*:retrieveContexts", methods: [POST], read_only: true, model: false}
  # Vertex's login, for a second upstream with the URL https://oauth2.googleapis.com.
  - {path: /token, methods: [POST], kind: probe, model: false}
