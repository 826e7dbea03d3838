PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
WEB_SOURCES := $(wildcard web/*.*) $(shell find web/src -type f) schema/schema.graphql

# On a machine with no Node, installing puts conda-forge's in web/.node. The tests and pyright use it too.
export PATH := $(CURDIR)/web/.node/bin:$(PATH)

.PHONY: run test lint bench torture schema

# Options go in ARGS: make run ARGS="--port 9000"
run: $(INSTALLED)
	@exec $(BIN)/claimboard serve $(ARGS)

# Tests start hundreds of processes, which would each compile the source where Python is told not to cache it.
test: $(INSTALLED)
	@$(BIN)/python -m compileall -q cli client domain migrations persistence resolvers schema server
	$(BIN)/pytest -n 2 $(ARGS)

bench: $(INSTALLED)
	@$(BIN)/python -m benchmarks $(ARGS)

torture: $(INSTALLED)
	PYTHONPATH=tests $(BIN)/python -m torture $(ARGS)

schema: $(INSTALLED)
	$(BIN)/claimboard schema > schema/schema.graphql
	$(BIN)/claimboard schema --markdown > docs/reference.md
	$(BIN)/python -m claimboard.client.codegen

lint: $(INSTALLED)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright
	$(BIN)/lint-imports
	npm --prefix web run check

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# Installing also builds the browser pages.
$(INSTALLED): pyproject.toml constraints.txt $(WEB_SOURCES) | $(BIN)/pip
	@echo "Installing Claimboard into .venv; the first time takes a minute or two."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	@touch $@
