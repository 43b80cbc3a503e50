# ragsnap experiment experiment.yaml replays this, offline. To record it again, start the invented web with
# `ragsnap demo --serve then` and add --record; or start it with `--serve later` and add --live.
cases: cases.yaml
snapshot: web
metric: recall    # or text_recall, which goes by the cases' passages and needs no judgements
concurrency: 2
versions:
  - {name: keywords, function: "pipelines:keywords"}
  - {name: glossary, function: "pipelines:glossary"}
