# The first Python 3.11 or later on the PATH; override with `make PYTHON=/path/to/python`.
PYTHON ?= $(shell for p in python3 python3.14 python3.13 python3.12 python3.11; do \
	$$p -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null && echo $$p && break; done)
BIN := .venv/bin
# A strict editable install links each file, so it is redone when a folder gains or loses one.
FOLDERS := $(shell find helpers ipc sandbox supervisor worker -type d ! -name __pycache__ ! -name bin)
# Ray listens on every interface, and other agents call their makers, so they get a network that has only the loopback.
ISOLATED := unshare --user --map-root-user --net --pid --fork --mount-proc --kill-child sh -c 'ip link set lo up && "$$@"' -

.PHONY: demo docs test test-slow test-repeat test-overlay test-crashes test-projects test-agents test-llama test-cluster lint bench bench-cluster bench-peers screenshots soak test-install clean

demo: .venv/installed
	$(BIN)/ramet demo

test: .venv/installed
	$(BIN)/pytest -n 4 --dist worksteal -m "not slow and not exhaustive and not downloads" $(ARGS)

test-slow: .venv/installed
	$(BIN)/pytest -n 4 --dist worksteal -m "slow and not exhaustive" $(ARGS)

test-repeat: .venv/installed
	$(BIN)/python tests/repeat.py $(TIMES)

test-overlay: .venv/installed
	WORKTREES=overlay $(BIN)/pytest -n 4 --dist worksteal -m "not any_worktree and not exhaustive and not downloads" tests/e2e $(ARGS)

test-crashes: .venv/installed
	$(BIN)/pytest -n 3 -m exhaustive tests/e2e $(ARGS)

test-projects: .venv/installed
	$(BIN)/pytest tests/projects $(ARGS)

test-agents: .venv/installed
	$(BIN)/python tests/agents/install.py
	$(BIN)/pytest -n 2 tests/agents $(ARGS)

test-llama: .venv/installed
	$(BIN)/python tests/llama/install.py
	$(BIN)/pytest tests/llama $(ARGS)

test-cluster: .venv/with-ray
	$(ISOLATED) $(BIN)/pytest tests/cluster $(ARGS)

bench-cluster: .venv/with-ray
	$(ISOLATED) $(BIN)/python tests/bench/cluster.py

bench-peers: .venv/installed
	$(BIN)/python tests/agents/install.py
	$(ISOLATED) $(BIN)/python tests/bench/peers/run.py $(ARGS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --platform linux
	$(BIN)/mypy --platform darwin --cache-dir .mypy_darwin_cache
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python tests/supervisor/settings/manual.py
	$(BIN)/ramet export --schema > docs/export.schema.json

bench: .venv/installed
	$(BIN)/python tests/bench/run.py $(ARGS)

screenshots: .venv/installed
	$(BIN)/python tests/screenshots.py $(ARGS)

soak: .venv/installed
	$(BIN)/python tests/soak.py $(ARGS)

test-install:
	PYTHON=$(PYTHON) tests/install.sh

clean:
	rm -rf .venv build dist helpers/bin *.egg-info

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Ramet needs Python 3.11 or later. Install it, or set PYTHON=." >&2; exit 2; }
	$(PYTHON) -m venv .venv

.venv/installed: $(BIN)/pip pyproject.toml setup.py $(FOLDERS)
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]' --config-settings editable_mode=strict
	@touch $@

.venv/with-ray: .venv/installed
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[ray]' --config-settings editable_mode=strict
	@touch $@
