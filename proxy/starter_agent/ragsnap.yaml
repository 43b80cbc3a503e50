# An upstream that is named like a preset gets its vendor's address and rules.
upstreams:
  tavily:                         # the search API; its key is TAVILY_API_KEY
    url: https://api.tavily.com
    # rate: 60/m                  # upstream calls are paced to this

  openai:                         # the model; its key is OPENAI_API_KEY
    url: https://api.openai.com/v1  # or any server that speaks this API
    # unordered_lines: true       # for an agent that shuffles its context

# Pages are recorded from every public host. Name a private one to have it recorded too.
sites: ["*"]
