PYTHON ?= python3
BIN := .venv/bin
KERNELS := $(shell find blsspeller -name '*.pyx' -o -name '*.px[di]' -o -name '*.h')

.PHONY: demo test lint

.venv/built: pyproject.toml setup.py $(KERNELS)
	@echo 'Setting up .venv and compiling; this takes a few minutes, once.'
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[test,lint]'
	touch $@

demo: .venv/built
	mkdir -p demo
	$(BIN)/blsspeller discover examples/families.fa.gz --tree examples/species.nwk -o demo/run --force
	$(BIN)/blsspeller report demo/run --known examples/planted.meme -o demo/report.html

test: .venv/built
	$(BIN)/pytest -q -n auto

lint: .venv/built
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	PATH="$(CURDIR)/$(BIN):$$PATH" cython-lint $(filter-out %.h,$(KERNELS))
	$(BIN)/mypy
