PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
PEERS := $(VENV)/peers
# The newest that DeepFilterNet3 has a build for.
PEERS_PYTHON ?= python3.12
DATA ?= examples

.PHONY: install demo serve test test-slow lint bench lock

install: $(READY)

$(READY): pyproject.toml constraints.txt .python-version
	$(PYTHON) -m venv --clear $(VENV)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev,dnsmos,pesq,s3,train]'
	touch $@

demo: $(READY)
	$(BIN)/python examples/demo.py out

serve: $(READY)
	$(BIN)/unhiss serve

test: $(READY)
	$(BIN)/pytest -m 'not slow' -n 2 --dist loadfile

test-slow: $(READY)
	$(BIN)/pytest -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(PEERS)/.ready: benchmarks/peers.txt
	$(PEERS_PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet --requirement $<
	touch $@

# An installed package has its bytecode. A variable that picks OpenBLAS's kernel could slow the peers.
bench: $(READY) $(PEERS)/.ready
	$(BIN)/python -m compileall -q core cli
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m benchmarks.ratios $(DATA) $(PEERS)/bin/python

# Pin what the environment holds now. A local version such as +cpu is left to the index, and CUDA's parts to torch.
lock:
	$(BIN)/pip freeze --exclude-editable | sed -E 's/\+[a-z0-9]*$$//; /^(cuda-|nvidia-|triton=)/d' > constraints.txt
