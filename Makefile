PYTHON ?= python$(shell cat .python-version)
TASK ?= A3[4275]?
BIN := .venv/bin

.PHONY: run test test-nengo test-pynn test-spa lint

run: .venv/run.done
	$(BIN)/isocortex $(if $(IMAGES),recognize $(IMAGES),spaun "$(TASK)" --replay spaun.html)

# Our own tests, then those that Nengo and PyNN publish for their simulators.
test: .venv/test.done .venv/nest.done .venv/pynn-source
	$(BIN)/pytest -q -n 2 --dist loadfile --no-loadscope-reorder
	$(MAKE) -j 2 test-nengo test-pynn

test-nengo: .venv/test.done
	$(BIN)/pytest -q -c tests/suites/nengo.ini --pyargs nengo

test-pynn: .venv/pynn-source
	$(BIN)/pytest -q -c tests/suites/pynn.ini .venv/pynn-source/*/test/system/scenarios

test-spa: .venv/test.done
	$(BIN)/pytest -q -c tests/suites/nengo_spa.ini --pyargs nengo_spa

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

# The tests compare with NEST, which has no build for our Python.
.venv/nest.done: .venv/test.done
	$(BIN)/uv venv --quiet --clear --no-project --python '>=3.11,<3.14' .venv/nest
	$(BIN)/uv pip install --quiet --python .venv/nest 'nest-simulator>=3.10' 'pynn>=0.13,<0.14' pytest scipy
	touch $@

# PyNN's scenarios are only in its source distribution.
.venv/pynn-source: .venv/test.done
	rm -rf $@ $@.partial
	$(BIN)/pip download --quiet --no-deps --no-binary pynn --dest $@.partial \
		"pynn==$$($(BIN)/python -c 'import pyNN; print(pyNN.__version__)')"
	cd $@.partial && tar -xf *.tar.gz && rm *.tar.gz
	mv $@.partial $@
