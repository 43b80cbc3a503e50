# Switch with: docker compose exec proxy ragsnap mode replay
services:
  proxy:
    build: .
    image: ragsnap:local
    # Open within the compose network; the port is published on this machine's loopback only.
    command: [ragsnap, serve, --open]
    ports: ["127.0.0.1:8790:8790"]
    environment:
      RAGSNAP_UPSTREAMS: ${RAGSNAP_UPSTREAMS:-lightrag=http://lightrag:9621}
      RAGSNAP_MODE: ${RAGSNAP_MODE:-replay}
      RAGSNAP_SNAPSHOT: ${RAGSNAP_SNAPSHOT:-}
      RAGSNAP_ACCESS_KEY: ${RAGSNAP_ACCESS_KEY:-}
      RAGSNAP_TOKEN: ${RAGSNAP_TOKEN:-}
    volumes: ["snapshots:/data/snapshots"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    stop_grace_period: 1m

  # docker compose run --rm evaluator [flags of `ragsnap eval`]
  evaluator:
    profiles: [evaluator]
    build: .
    image: ragsnap:local
    entrypoint: [ragsnap, eval]
    command: []
    user: ${HOST_USER:-1000:1000}
    environment:
      RAGCHECKER_LIGHTRAG_URL: ${RAGCHECKER_LIGHTRAG_URL:-http://proxy:8790/lightrag}
      RAGCHECKER_LIGHTRAG_API_KEY: ${RAGCHECKER_LIGHTRAG_API_KEY:-}
      RAGCHECKER_QUERY_MODE: ${RAGCHECKER_QUERY_MODE:-}
      RAGCHECKER_QUERY_MODES: ${RAGCHECKER_QUERY_MODES:-}
      RAGCHECKER_RUNS_PER_TESTCASE: ${RAGCHECKER_RUNS_PER_TESTCASE:-}
      RAGCHECKER_RUN_LABEL: ${RAGCHECKER_RUN_LABEL:-}
      RAGCHECKER_TOP_K: ${RAGCHECKER_TOP_K:-10}
      RAGCHECKER_TESTCASES_PATH: ${RAGCHECKER_TESTCASES_PATH:-testcases/testcases.yaml}
      RAGSNAP_ACCESS_KEY: ${RAGSNAP_ACCESS_KEY:-}
      RAGSNAP_TOKEN: ${RAGSNAP_TOKEN:-}
    volumes: ["./testcases:/data/testcases:ro", "./reports:/data/reports", "snapshots:/data/snapshots"]
    extra_hosts: ["host.docker.internal:host-gateway"]
    healthcheck: {disable: true}

  lightrag:
    profiles: [lightrag]
    image: ghcr.io/hkuds/lightrag:${LIGHTRAG_VERSION:-latest}
    ports: ["127.0.0.1:9621:9621"]
    env_file: [{path: .env, required: false}]
    volumes: ["lightrag:/app/data"]
    extra_hosts: ["host.docker.internal:host-gateway"]

volumes:
  snapshots:
  lightrag:
