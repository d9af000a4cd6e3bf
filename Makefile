PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
CLIENTS := tests/e2e/node_modules/.ready
SHIM_TOOLS := tests/shims/node_modules
NPM_INSTALL := npm install --ignore-scripts --no-package-lock --no-audit --no-fund --loglevel error

.PHONY: demo test test-slow lint coverage bench soak docs

demo: $(READY)
	@$(BIN)/agentstate demo

test: $(READY) $(CLIENTS)
	$(BIN)/pytest -n 3 -m 'not slow' $(ARGS)

test-slow: $(READY) $(CLIENTS)
	$(BIN)/pytest -n 3 -m slow $(ARGS)

lint: $(READY) $(SHIM_TOOLS)/.ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo
	$(SHIM_TOOLS)/.bin/biome ci --error-on-warnings --config-path tests/shims agentstate/clients/shims
	$(SHIM_TOOLS)/.bin/tsc --project tests/shims/claude.json
	$(SHIM_TOOLS)/.bin/tsc --project tests/shims/node.json

coverage: $(READY) $(CLIENTS)
	$(BIN)/coverage erase
	$(BIN)/coverage run -m pytest -n 3 $(ARGS)
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

bench: $(READY)
	$(BIN)/python -m tests.bench $(ARGS)
	$(BIN)/python -m tests.bench.commands

soak: $(READY)
	$(BIN)/python -m tests.faults $(ARGS)

docs: $(READY)
	$(BIN)/python docs/reference.py
	$(BIN)/python -m docs.screenshot

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]' \
		$(if $(LOWEST),$$($(BIN)/python tests/release/lowest.py),--constraint constraints.txt)
	@touch $@

# The real clients. Without them the end-to-end tests skip, and say why. Two need their install
# script, and OpenCode's starts the client, so the scripts get a home of their own.
$(CLIENTS): tests/e2e/package.json
ifeq ($(shell command -v npm),)
	@echo "npm is not installed, so the end-to-end tests will be skipped."
else
	$(NPM_INSTALL) --prefix tests/e2e
	home=$$(mktemp -d) && trap 'rm -rf "$$home"' EXIT && env -i PATH="$$PATH" HOME="$$home" TMPDIR="$$home" \
		npm rebuild --prefix tests/e2e --offline --loglevel error @anthropic-ai/claude-code opencode-ai
	@touch $@
endif

# What checks the JavaScript. The mod's types are the pinned client's own, which it writes itself.
$(SHIM_TOOLS)/.ready: tests/shims/package.json $(CLIENTS) | $(READY)
	$(NPM_INSTALL) --prefix tests/shims
	$(BIN)/python -m tests.shims.client_types $(SHIM_TOOLS)/.claude-types
	@touch $@
