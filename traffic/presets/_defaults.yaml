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

stream_end: ["data: [DONE]"]

error_body: {error: "{message}", code: "{code}", detail: {error: "{message}"}, success: false}
