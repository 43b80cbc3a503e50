# Azure OpenAI. Give it your resource's endpoint, such as https://mine.openai.azure.com, without /openai.
extends: openai
api_key_env: AZURE_OPENAI_API_KEY
api_key_header: "api-key: {key}"
base_url_env: [AZURE_OPENAI_ENDPOINT]

# The logins of the search index that a chat is grounded in.
credentials:
  json: ["$.data_sources[*]..authentication.key", "$.data_sources[*]..authentication.connection_string",
         "$.data_sources[*]..authentication.encoded_api_key"]

volatile:
  headers: [azureml-model-session, x-ms-region, x-ms-rai-invoked]
