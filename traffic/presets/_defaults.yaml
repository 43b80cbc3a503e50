# What holds for every upstream. A preset adds to it.

# These ask for less than the whole answer, so a 304 or a 206 must never reach a client that did not send them.
match_headers: [if-match, if-modified-since, if-none-match, if-range, if-unmodified-since, range]

# Narrow on purpose: a field that is wrongly taken for a credential gives two different requests one key.
credentials:
  headers: [api-key, authorization, cookie, proxy-authorization, x-api-key, x-auth-token, x-goog-api-key,
            x-subscription-token]
  query: [access_token, api-key, api_key, apikey, client_secret, password]
  form: [access_token, api_key, apikey, client_secret, password]
  json: [$..access_token, $..apiKey, $..api_key, $..apikey, $..client_secret, $.password]

reply_credentials:
  headers: [authorization, x-api-key]

volatile:
  headers: [age, alt-svc, cf-*, date, expires, nel, report-to, reporting-endpoints, retry-after*, server-timing,
            set-cookie*, traceparent, tracestate, via, x-amz-cf-*, x-cache*, x-cloud-trace-context,
            x-envoy-*, x-process-time, x-response-time, x-runtime, x-served-by, x-timer, x-vercel-*,
            "*correlation-id", "*rate-limit*", "*ratelimit*", "*request-id", "*requestid", "*trace-id"]

refused:
  statuses: [401, 402, 403, 429]

# The next four count only where `model` does. They are here since gateways speak several vendors' dialects.
generates_text:
  - path: ["*/completions", "*/completion", "*/complete", "*/responses", "*/responses/compact", "*/messages", "*/chat",
           /generate, /generate_stream, "*/api/generate", "*/v1/generate", "*/threads*/runs", "*/converse",
           "*/converse-stream", "*:generateContent", "*:streamGenerateContent"]
  - {words: '"messages"', when: "@.messages[0]"}

# A function of the user's has the type `function`, `custom` or none, whatever its name.
# `length(x) >= 0` holds for {} and not for null.
hosted_search:
  - words: [web_search, web_fetch, file_search, x_search, browser_search, collections_search, google_search,
            url_context, document_library, '"mcp"', '"retrieval"']
    when:
      - "@.tools[?match(@.type, '(openrouter:)?web_(search|fetch).*|(file|x|browser|collections|google)_search')]"
      - "@.tools[?match(@.type, 'mcp|url_context|document_library|retrieval')]"
      - "@.tools[?@.type == 'builtin_function' && search(@.function.name, 'web_search')]"
      - "length(@.web_search_options) >= 0"
  # Gemini, in both of its spellings.
  - words: [google_search, googleSearch, url_context, urlContext, file_search, fileSearch, google_maps, googleMaps,
            enterprise_web_search, enterpriseWebSearch, '"retrieval"']
    when:
      - "@.tools[?length(@.google_search) >= 0 || length(@.googleSearch) >= 0]"
      - "@.tools[?length(@.google_search_retrieval) >= 0 || length(@.googleSearchRetrieval) >= 0]"
      - "@.tools[?length(@.url_context) >= 0 || length(@.urlContext) >= 0]"
      - "@.tools[?length(@.file_search) >= 0 || length(@.fileSearch) >= 0 || length(@.retrieval) >= 0]"
      - "@.tools[?length(@.google_maps) >= 0 || length(@.googleMaps) >= 0]"
      - "@.tools[?length(@.enterprise_web_search) >= 0 || length(@.enterpriseWebSearch) >= 0]"
  # Anthropic, Azure, Cohere, OpenRouter, xAI, Qwen and Bedrock.
  - words: [mcp_servers, data_sources, '"connectors"', '"plugins"', search_parameters, enable_search, nova_grounding]
    when:
      - "@.mcp_servers[0] || @.data_sources[0] || @.connectors[0]"
      - "@.plugins[?@.id == 'web' && @.enabled != false]"
      - "length(@.search_parameters) >= 0 && @.search_parameters.mode != 'off'"
      - "@.enable_search == true"
      - "@.toolConfig.tools[?@.systemTool.name == 'nova_grounding']"
  # Models that always search.
  - words: [":online", -search-preview, -search-api, deep-research, sonar, groq/compound, compound-beta]
    when:
      - "search(@.model, ':online|-search-(preview|api)|deep-research|groq/compound|compound-beta')"
      - "match(@.model, '(.*/)?sonar(-.*)?') && @.disable_search != true"

# Gemini's links are redirects that are new in each answer. The title is the site's name.
citations: [$..url, $..filename, "$..citations[*]", "$..groundingChunks[*].*.title", $..retrievedUrl]

# In OpenAI's, Anthropic's and Ollama's words. Only Anthropic counts cached tokens beside the others.
tokens:
  within: [usage, message.usage, response.usage]
  input: [prompt_tokens, [input_tokens, cache_creation_input_tokens, cache_read_input_tokens], prompt_eval_count]
  output: [completion_tokens, output_tokens, eval_count]

# LightRAG, also where its upstream has no preset, or a gateway adds a prefix.
lists_files: [{path: "*/query/data", methods: [POST]}]

stream_end: ["data: [DONE]"]

error_body: {error: "{message}", code: "{code}", detail: {error: "{message}"}, success: false}
