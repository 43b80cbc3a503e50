# Flags beat RAGSNAP_* variables (also from .env), which beat this file.
listen: 127.0.0.1:8790
snapshots: snapshots              # folder of <name>.ragsnap files

# Clients use http://127.0.0.1:8790/<name> as their base URL, with their own credentials.
upstreams:
  lightrag:
    url: http://localhost:9621
    preset: lightrag
    port: 9622                    # also served at the root of this port

  # search:
  #   url: https://srezai.ru
  #   preset: srezai
  #   api_key_env: SREZAI_API_KEY # only for requests that ragsnap itself makes
  #   rate: 10/10s                # upstream calls are paced to this
  #   ignore: {json: [$.trace_id]}

  # llm:
  #   url: https://api.openai.com/v1
  #   preset: openai

# The chat model behind `ragsnap judge`, --judge and `cases generate`. Its answers are recorded.
# judge: {upstream: llm, model: gpt-4.1-mini}
