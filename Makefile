PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
ARGS ?= --case_list 21 36 --test_type 1 --qa_mode 1

.PHONY: run test lint derived

# Check and time resize and color_twist. For another run: make run ARGS="--qa_mode 1"
run: $(INSTALLED)
	$(BIN)/python runTests.py $(ARGS)

test: $(INSTALLED)
	$(BIN)/python -m pytest -n auto

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# After adding or changing an op or a case: type stubs, missing goldens, the page of cases and the pinned surface.
derived: $(INSTALLED)
	$(BIN)/python tools/derive.py

$(INSTALLED): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev,peers-small]'
	touch $@
