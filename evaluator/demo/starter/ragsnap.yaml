upstreams:
  search:
    url: http://127.0.0.1:8791    # the invented web of `ragsnap demo --serve`; put your own service here
    preset: srezai
    api_key_env: DEMO_API_KEY
