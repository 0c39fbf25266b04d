PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint

run: .venv/run.done
	$(BIN)/isocortex recognize $(IMAGES)

test: .venv/test.done
	$(BIN)/pytest -q
	$(BIN)/pytest -q -c tests/suites/nengo.ini --pyargs nengo

lint: .venv/lint.done
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/run.done: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/%.done: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
