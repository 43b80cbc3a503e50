# Serper. For reading pages, add a second upstream with this preset and the URL https://scrape.serper.dev.
url: https://google.serper.dev
api_key_env: SERPER_API_KEY
api_key_header: "X-API-KEY: {key}"

volatile:
  json: [$.credits, $..date]

# Running out of credit is a 400.
refused:
  when: ["search(@.message, '[Nn]ot enough credits')"]

error_body: {message: "{message}", statusCode: 400, code: "{code}"}

dead_page:
  when: ["search(@.message, 'Scraping failed')"]

success:
  - {path: /search, when: ["length(@.organic) >= 0 || @.searchParameters", "@[0].searchParameters"]}

routes:
  - path: /search
    read_only: true
    search: {query: q, count: num, results: organic, url: link, exact_unless: {page: 1}}
  - path: /
    methods: [POST]
    read_only: true
    reads_pages: true
    read: {title: metadata.title, text: [markdown, text]}
  - {path: [/news, /images, /videos, /places, /scholar], read_only: true}
  - {path: /account, kind: probe}
