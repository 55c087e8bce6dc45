PYTHON ?= python$(shell cat .python-version)
SIZE ?= quick

BIN := .venv/bin
FIGURES := $(filter-out %/common.py,$(wildcard experiments/fronthaul/*.py)) $(wildcard experiments/feedback/figure*.py)

.PHONY: demo test lint figures benchmark accelerator

demo: .venv/core
	$(BIN)/cranjax evaluate --scenario=m32-uplink --field=real --draws=64 \
		--methods=evd,local-dnn,meta-gru,sketch,global --out=runs/demo --overwrite

test: .venv/test
	$(BIN)/pytest -q -n auto --maxprocesses=4 --dist=loadfile

lint: .venv/test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

figures: $(FIGURES:experiments/%.py=runs/figures/$(SIZE)/%/done)

benchmark: .venv/benchmark
	$(BIN)/python -m experiments.benchmark

accelerator: .venv/test .venv/benchmark
	$(BIN)/python -m experiments.benchmark accelerator

runs/figures/$(SIZE)/%/done: | .venv/core
	mkdir -p $(@D)
	JAX_COMPILATION_CACHE_DIR=runs/figures/compiled JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS=0.1 TF_CPP_MIN_LOG_LEVEL=3 \
		$(BIN)/python experiments/$*.py $(SIZE) $(@D)
	touch $@

.venv/core: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/test .venv/benchmark: .venv/%: .venv/core
	$(BIN)/pip install -q -c constraints.txt -e ".[$*]"
	touch $@
