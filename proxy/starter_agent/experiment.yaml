# ragsnap experiment experiment.yaml --record    records what the snapshot lacks, and compares
# ragsnap experiment experiment.yaml             compares again, offline and free
# ragsnap experiment experiment.yaml --live      tells the agent's effect from the web's drift
cases: cases.yaml
snapshot: web
metric: recall
concurrency: 2
versions:
  - {name: plain, function: "agent:plain"}
  - {name: rewriting, function: "agent:rewriting"}
