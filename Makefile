PYTHON ?= python3
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)
# The release that trained the shipped model.
TORCH ?= torch==2.13.0

.PHONY: demo test

demo: .venv/base.stamp
	$(BIN)/rpekit demo -o rpekit-demo

test: .venv/dev.stamp
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

.venv/base.stamp: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet -e .
	touch $@

.venv/dev.stamp: .venv/base.stamp
	$(BIN)/python -m pip install --quiet "$(TORCH)" -e ".[train,cluster,dev]"
	touch $@
