# Pages from any site, as `sites` records them. A page's whole URL is the target. It is for ragsnap's own upstream
# `ragsnap-sites`, and for no other.
protocol: site

routes:
  - path: /*
    methods: [GET, HEAD]
    read_only: true
    reads_pages: true
  - path: /*
    reads_pages: true
