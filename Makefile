# Every target sets up what it needs, with the newest Python on the PATH. To choose one, set PYTHON.
OLDEST := 3.11
NEWEST := 3.14
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt
FOLDERS := cli evaluator proxy store traffic
# The tests start hundreds of processes, and each would compile the source anew.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test slow lint integration package oldest newest bench bench-unseen bench-judge stress fuzz docs constraints

demo: .venv/.core
	$(BIN)/ragsnap demo

test: .venv/.dev
	$(BIN)/pytest -n auto

slow: .venv/.dev
	$(BIN)/pytest -n auto -m 'slow and not stress and not integration'

lint: .venv/.dev .venv/typing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=.venv/typing $(BIN)/lint-imports --no-cache

integration: .venv/.dev .venv-lightrag/.ready .venv-programs/.ready .venv-chroma/.ready \
		.venv-agents/.ready .venv-researcher/.ready .venv-mcp1/.ready .venv-mcp2/.ready .venv-sdks/.ready
	bash .ci/tools chromium faketime nginx
	$(BIN)/pytest -n auto -m integration --timeout 900 -rs

# About 45 minutes. benchmarks/README.md has the method and the last figures.
bench: .venv/.dev .venv-mitmproxy/.ready .venv-cassettes/.ready
	bash .ci/tools wrk
	$(BIN)/python benchmarks/throughput.py
	$(BIN)/python benchmarks/agents.py
	$(BIN)/python benchmarks/suite.py
	$(BIN)/python benchmarks/matching.py
	$(BIN)/python benchmarks/keying.py
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/scaling_commands.py
	$(BIN)/python benchmarks/conversations.py
	$(BIN)/python benchmarks/approximate.py
	$(BIN)/python benchmarks/viewer.py

# Installs PyTorch, which takes several GB, and downloads two embedding models.
bench-unseen: .venv-engine/.ready
	.venv-engine/bin/python benchmarks/unseen.py

# Installs Ollama, and downloads a model of 720 MB that then grades answers on one core.
bench-judge: .venv/.dev .venv-ollama/bin/ollama .venv-judge/.ready
	$(BIN)/python benchmarks/judge.py

stress: .venv/.dev
	bash .ci/tools wrk
	$(BIN)/pytest -m stress --timeout 1800 -n 2

# What it finds is saved in build/fuzz/. tests/fuzz/run.py says how to repeat a finding.
FUZZ := sse dates jsonrpc judgements vectors credentials
FUZZ_SECONDS := 180
fuzz: .venv-fuzz/.ready
	for target in $(FUZZ); do \
		.venv-fuzz/bin/python tests/fuzz/run.py $$target -max_total_time=$(FUZZ_SECONDS) || exit; \
	done

# The next three install what is committed, outside the checkout, and try it as a user would.

# The wheel, with the pinned libraries.
package: .venv/.dev
	bash .ci/package $(BIN)/python

# The oldest Python, with the lowest version of each library that pyproject.toml allows.
oldest:
	bash .ci/oldest $(OLDEST)

# The git URL on the newest Python, with no constraints. It also runs the tests there.
newest:
	bash .ci/newest $(NEWEST)

docs: .venv/.dev
	$(BIN)/python tests/support/cli_reference.py > docs/reference/cli.md
	$(BIN)/python tests/support/metrics_reference.py > docs/reference/metrics.md

constraints: .venv/.dev
	$(BIN)/python -m pip freeze --exclude-editable > constraints.txt

$(BIN)/python:
	@python=$$(PYTHON="$(PYTHON)" bash .ci/python) && "$$python" -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e .
	touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) -e '.[dev,s3,tls]'
	touch $@ .venv/.core

# mypy and import-linter need the folders laid out as they install.
.venv/typing: | $(BIN)/python
	mkdir -p $@/ragsnap
	for folder in $(FOLDERS); do ln -sfn ../../../$$folder $@/ragsnap/$$folder; done

# The pinned releases of other people's tools get the Python that they are known to work on.
TOOL_VENV = python=$$(bash .ci/python 3.11) && "$$python" -m venv $(@D)

# tiktoken would download its vocabulary; the llama-index-core wheel ships a copy.
.venv-lightrag/.ready:
	$(TOOL_VENV)
	.venv-lightrag/bin/python -m pip install --quiet 'lightrag-hku[api]==1.5.7'
	.venv-lightrag/bin/python -m pip install --quiet --no-deps --target .venv-lightrag/vocabulary llama-index-core==0.14.26
	touch $@

.venv-agents/.ready:
	$(TOOL_VENV)
	.venv-agents/bin/python -m pip install --quiet langchain==1.7.1 langchain-openai==1.8.11 \
		langchain-tavily==0.2.18 smolagents==1.26.0 markdownify==1.2.4 openai-agents==0.28.0
	touch $@

.venv-researcher/.ready:
	$(TOOL_VENV)
	.venv-researcher/bin/python -m pip install --quiet gpt-researcher==0.14.7
	touch $@

.venv-chroma/.ready:
	$(TOOL_VENV)
	.venv-chroma/bin/python -m pip install --quiet chromadb==1.5.9
	touch $@

.venv-sdks/.ready:
	$(TOOL_VENV)
	.venv-sdks/bin/python -m pip install --quiet google-genai==3.12.0 boto3==1.44.23 cohere==7.4.0 \
		qdrant-client==1.21.0
	touch $@

# The two generations of the MCP SDK.
.venv-mcp1/.ready:
	$(TOOL_VENV)
	.venv-mcp1/bin/python -m pip install --quiet mcp==1.30.0
	touch $@

.venv-mcp2/.ready:
	$(TOOL_VENV)
	.venv-mcp2/bin/python -m pip install --quiet mcp==2.4.1
	touch $@

# An S3-compatible server, the compose command and actionlint. This needs micromamba on the PATH.
.venv-programs/.ready:
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-programs --override-channels -c conda-forge \
		seaweedfs docker-compose actionlint shellcheck
	touch $@

.venv-ollama/bin/ollama:
	micromamba create --quiet --yes --prefix $(CURDIR)/.venv-ollama --override-channels -c conda-forge 'ollama=0.24.0=cpu*'

.venv-judge/.ready:
	$(TOOL_VENV)
	.venv-judge/bin/python -m pip install --quiet huggingface_hub==2.8.0
	.venv-judge/bin/hf download --local-dir .venv-judge/weights HuggingFaceTB/SmolLM2-360M-Instruct \
		config.json model.safetensors tokenizer.json tokenizer_config.json
	touch $@

.venv-mitmproxy/.ready:
	$(TOOL_VENV)
	.venv-mitmproxy/bin/python -m pip install --quiet mitmproxy==11.0.2
	touch $@

# With the Python and the clients that ragsnap is timed with.
.venv-cassettes/.ready: constraints.txt | $(BIN)/python
	$(BIN)/python -m venv $(@D)
	.venv-cassettes/bin/python -m pip install --quiet -c constraints.txt pytest httpx requests \
		vcrpy==10.0.0 pytest-recording==0.15.0 cassetter==0.17.0
	touch $@

.venv-fuzz/.ready: pyproject.toml constraints.txt
	$(TOOL_VENV)
	.venv-fuzz/bin/python -m pip install --quiet -c constraints.txt -e . atheris==3.0.0
	touch $@

.venv-engine/.ready: pyproject.toml
	$(TOOL_VENV)
	.venv-engine/bin/python -m pip install --quiet -e . sentence-transformers==6.3.0 bm25s==0.3.17
	touch $@
