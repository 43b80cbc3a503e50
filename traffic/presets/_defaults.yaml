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

dead_page:
  statuses: [404, 410]

# What models answer, in each dialect. A refusal and a cut-off ending are answers. A stream needs one such event.
success:
  - path: "*/completions"
    methods: [POST]
    model: true
    when: "@.choices[?length(@.message) > 0 || length(@.delta) > 0 || length(@.text) >= 0]"
  - path: "*/responses"
    methods: [POST]
    model: true
    when: ["length(@.output) >= 0 || match(@.status, 'queued|in_progress')", "match(@.type, 'response.(completed|incomplete)')"]
  - path: [/messages, "*/v1/messages"]
    methods: [POST]
    model: true
    when: ["@.content[0] || length(@.stop_reason) > 0", "@.type == 'message_stop'"]
  - path: ["*:generateContent", "*:streamGenerateContent"]
    model: true
    when: "@.candidates[?length(@.finishReason) > 0] || length(@.promptFeedback.blockReason) > 0"
  - {path: "*:generateContent", model: true, when: "@.candidates[?@.content.parts[0]]"}
  - {path: "*:streamRawPredict", model: true, when: "@.type == 'message_stop' || @.choices[?length(@.finish_reason) > 0]"}
  - {path: "*/converse", model: true, when: "length(@.output.message) > 0"}
  - {path: "*/converse-stream", model: true, when: "@.messageStop"}
  - path: "*/invoke-with-response-stream"
    model: true
    when: ["@.type == 'message_stop' || @.messageStop", "@['amazon-bedrock-invocationMetrics']"]
  - path: ["*/embeddings", "*/embed", "*:embedContent", "*:batchEmbedContents"]
    methods: [POST]
    model: true
    when: ["length(@.data[0].embedding) > 0 || length(@.embeddings) > 0 || length(@.embedding) > 0", "@[0][0]"]
  - {path: "*/rerank", methods: [POST], model: true, when: ["length(@.results) >= 0 || length(@.data) >= 0", "@[0].index"]}

outage:
  - "length(@.error) > 0 || @.error == true"
  - "@.type == 'error' || @.type == 'response.failed' || @.object == 'error' || length(@.x_groq.error) > 0"
  - "@.object == 'response' && @.status == 'failed' || @.object == 'chat.completion' && !@.choices[0]"
  # A model may end only for a reason that is known to be good: OpenAI's, Gemini's, Bedrock's and Cohere's.
  - "@.choices[?length(@.error) > 0 || length(@.finish_reason) > 0 && !match(@.finish_reason,
     'stop|length|tool_calls?|function_call|content_filter|eos(_token)?|end(_turn)?|stop_sequence|max_tokens|tool_use|model_length|refusal|blacklist|sensitive|null|STOP|MAX_TOKENS|COMPLETE')]"
  - "@.candidates[?length(@.finishReason) > 0 && !match(@.finishReason,
     'STOP|MAX_TOKENS|(IMAGE_)?(SAFETY|RECITATION|PROHIBITED_CONTENT)|LANGUAGE|BLOCKLIST|SPII|MODEL_ARMOR|FINISH_REASON_UNSPECIFIED')]"
  - "match(@.stopReason, 'malformed_.*') || match(@.messageStop.stopReason, 'malformed_.*')"
  - "match(@.finish_reason, 'ERROR|TIMEOUT') || match(@.delta.finish_reason, 'ERROR|TIMEOUT')"
  # A hosted search is a source. A dead page is no failure of it, nor is the limit that the caller has set.
  - "@.content[?@.content.type == 'web_search_tool_result_error' && @.content.error_code != 'max_uses_exceeded']"
  - "@.content[?@.content.type == 'web_search_tool_result_error'] && !@.content[?@.type == 'web_search_tool_result' && !@.content.type]"
  - "@.content_block.content.type == 'web_search_tool_result_error' && @.content_block.content.error_code != 'max_uses_exceeded'"
  - "@.content[?@.content.type == 'web_fetch_tool_result_error' && match(@.content.error_code, 'too_many_requests|unavailable')]"
  - "@.content_block.content.type == 'web_fetch_tool_result_error' && match(@.content_block.content.error_code, 'too_many_requests|unavailable')"
  - "@.output[?@.status == 'failed' && match(@.type, '(web|file)_search_call') && !@.action.url]"
  - "@.response.output[?@.status == 'failed' && match(@.type, '(web|file)_search_call') && !@.action.url]"
  # So is an MCP server that the model calls, if it gave the model nothing but errors.
  - "@.output[?@.type == 'mcp_call' && length(@.error) > 0] && !@.output[?@.type == 'mcp_call' && !(length(@.error) > 0)]"
  - "@.response.output[?@.type == 'mcp_call' && length(@.error) > 0]
     && !@.response.output[?@.type == 'mcp_call' && !(length(@.error) > 0)]"
  - "@.content[?@.type == 'mcp_tool_result' && @.is_error == true] && !@.content[?@.type == 'mcp_tool_result' && @.is_error != true]"

# SerpApi's empty search has an `error`.
expected:
  - "@.search_metadata.status == 'Success'"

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

# In every vendor's words, since gateways speak several. Anthropic and Bedrock count cached tokens beside the
# others, and Gemini its thoughts and what its tools read. Of Cohere's two counts, the billed one is taken.
tokens:
  within: [usage, message.usage, response.usage, delta.usage, x_groq.usage, result.usage, usageMetadata, meta,
           response.meta, metadata.usage, amazon-bedrock-invocationMetrics, embeddings.statistics]
  parts: [usage.iterations, usage_breakdown.models, data, predictions]
  input:
    - prompt_tokens
    - [input_tokens, cache_creation_input_tokens, cache_read_input_tokens]
    - [promptTokenCount, toolUsePromptTokenCount]
    - [inputTokens|inputTokenCount|x-amzn-bedrock-input-token-count,
       &read cacheReadInputTokens|cacheReadInputTokenCount|x-amzn-bedrock-cache-read-input-token-count,
       &write cacheWriteInputTokens|cacheWriteInputTokenCount|x-amzn-bedrock-cache-write-input-token-count]
    - [billed_units.input_tokens, billed_units.image_tokens]
    - tokens.input_tokens|prompt_eval_count|inputTextTokenCount|prompt_token_count|inputTextTokens|token_count|numTokens
  output:
    - completion_tokens|output_tokens
    - [candidatesTokenCount, thoughtsTokenCount]
    - outputTokens|outputTokenCount|x-amzn-bedrock-output-token-count
    - billed_units.output_tokens|tokens.output_tokens|eval_count|generation_token_count|completionTokens
  total: [total_tokens, totalTokenCount]
  details:
    cache_read_tokens: [cache_read_input_tokens, prompt_tokens_details.cached_tokens, input_tokens_details.cached_tokens,
                        prompt_cache_hit_tokens, num_cached_tokens, cachedContentTokenCount, *read]
    cache_write_tokens: [cache_creation_input_tokens, prompt_tokens_details.cache_write_tokens,
                         input_tokens_details.cache_write_tokens, *write]
    cache_write_1h_tokens: [cache_creation.ephemeral_1h_input_tokens]
    output_reasoning_tokens: [completion_tokens_details.reasoning_tokens, output_tokens_details.reasoning_tokens,
                              output_tokens_details.thinking_tokens, thoughtsTokenCount,
                              completionTokensDetails.reasoningTokens]
    input_audio_tokens: [prompt_tokens_details.audio_tokens, input_token_details.audio_tokens, promptTokensDetails.AUDIO,
                         promptTokenDetails.AUDIO]
    input_image_tokens: [input_tokens_details.image_tokens, promptTokensDetails.IMAGE, promptTokenDetails.IMAGE]
    input_video_tokens: [promptTokensDetails.VIDEO, promptTokenDetails.VIDEO]
    cache_audio_read_tokens: [cacheTokensDetails.AUDIO]
    cache_image_read_tokens: [cacheTokensDetails.IMAGE]
    cache_video_read_tokens: [cacheTokensDetails.VIDEO]
    output_audio_tokens: [completion_tokens_details.audio_tokens, candidatesTokensDetails.AUDIO]
    output_image_tokens: [completion_tokens_details.image_tokens, output_tokens_details.image_tokens,
                          candidatesTokensDetails.IMAGE]
    web_searches: [server_tool_use.web_search_requests]
    rerank_searches: [billed_units.search_units]
  only_counted: ["*/count_tokens", "*/count-tokens", "*/count-tokens:rawPredict", "*:countTokens", "*:computeTokens",
                 "*/input_tokens", "*/tokens/count", "*/tokenize", "*/tokenizeCompletion", "*/detokenize"]

# LightRAG, also where its upstream has no preset, or a gateway adds a prefix.
lists_files: [{path: "*/query/data", methods: [POST]}]

stream_end: ["data: [DONE]"]

error_body: {error: "{message}", code: "{code}", detail: {error: "{message}"}, success: false}
