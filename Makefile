PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
READY := $(VENV)/.ready
CLIENTS := tests/e2e/node_modules/.ready
SHIM_TOOLS := tests/shims/node_modules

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

# The real clients. Without them the end-to-end tests skip, and say why.
$(CLIENTS): tests/e2e/package.json
	@if command -v npm >/dev/null; then \
		npm install --prefix tests/e2e --no-package-lock --no-audit --no-fund --loglevel error && touch $@; \
	else echo "npm is not installed, so the end-to-end tests will be skipped."; fi

# What checks the JavaScript. The mod's types are the pinned client's own, which it writes itself.
$(SHIM_TOOLS)/.ready: tests/shims/package.json $(CLIENTS) | $(READY)
	npm install --prefix tests/shims --no-package-lock --no-audit --no-fund --loglevel error
	$(BIN)/python -m tests.shims.client_types $(SHIM_TOOLS)/.claude-types
	@touch $@
