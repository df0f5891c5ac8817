PYTHON ?= python3
BIN := .venv/bin
GPU_RUNTIME := deploy/install-gpu-onnxruntime $(BIN)/python
# Installing Driftline writes the plain ONNX Runtime over the GPU's.
KEEP_GPU_RUNTIME := ! $(BIN)/pip show -qq onnxruntime-gpu || $(GPU_RUNTIME)

.PHONY: run test lint install install-gpu

run: install
	$(BIN)/driftline serve $(ARGS)

test: .venv/.dev
	@.ci/tools
	@# Tests start the program many times, and Python may have been told to keep no bytecode.
	@$(BIN)/python -m compileall -q app tests/support
	$(BIN)/pytest -n 3 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/.installed

install-gpu: install
	$(GPU_RUNTIME)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Driftline needs Python 3.11 or later. Name one with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/.torch: pyproject.toml | $(BIN)/pip
	@deploy/install-cpu-torch $(BIN)/python
	@touch $@

.venv/.installed: .venv/.torch
	$(BIN)/pip install --disable-pip-version-check -e .
	@$(KEEP_GPU_RUNTIME)
	@touch $@

.venv/.dev: .venv/.torch
	$(BIN)/pip install --disable-pip-version-check -e '.[dev]'
	@$(KEEP_GPU_RUNTIME)
	@touch $@ .venv/.installed
