PYTHON ?= python3
# The first of these on PATH. `make test CONDA=` does without.
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(if $(shell command -v $(tool)),$(tool))))

ENV := $(if $(CONDA),.env-conda,.venv)
IN_ENV := PATH="$(CURDIR)/$(ENV)/bin:$$PATH"
INSTALL := -m pip install --quiet --disable-pip-version-check --editable

.PHONY: help demo test lint bench clean

help:
	@echo "make demo    optimize ResNet-50 and check its outputs"
	@echo "make test    run the tests; ARGS go to pytest"
	@echo "make lint    check style, types and layers"
	@echo "make bench   time Loom beside other matchers; ARGS go to the benchmark"
	@echo "make clean   remove the environments"

demo: .venv/.has-onnx
	@.venv/bin/python examples/optimize_resnet.py

# Many tests start a process, and each would compile Loom anew where Python writes no bytecode.
test: $(ENV)/.has-dev
	$(IN_ENV) python -m compileall -q loom
	$(IN_ENV) python -m pytest -n 2 --dist loadgroup $(ARGS)
ifeq ($(CONDA),)
	@echo "The HGraph tests were left out: they need micromamba, mamba or conda on PATH."
endif

lint: $(ENV)/.has-dev
	$(IN_ENV) ruff check .
	$(IN_ENV) ruff format --check .
	$(IN_ENV) mypy
	$(IN_ENV) lint-imports --no-logo

bench: .env-conda/.has-bench
	PATH="$(CURDIR)/.env-conda/bin:$$PATH" python -m benchmarks $(ARGS)

clean:
	rm -rf .venv .env-conda

# Each stamp is written last, so that an interrupted installation is taken up again.
.venv/.created:
	$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Loom needs Python 3.11 or later: set PYTHON")'
	$(PYTHON) -m venv .venv
	@touch $@

.venv/.has-onnx: .venv/.created pyproject.toml
	.venv/bin/python $(INSTALL) '.[check,onnx]'
	@touch $@

.venv/.has-dev: .venv/.created pyproject.toml
	.venv/bin/python $(INSTALL) '.[dev,llvm,mlir,onnx,spark,view]'
	@touch $@

.env-conda/.created: environment.yml
	$(if $(CONDA),,$(error graph-tool needs micromamba, mamba or conda on PATH))
	rm -rf .env-conda
	CONDA_ALWAYS_YES=true MAMBA_ALWAYS_YES=true \
		$(CONDA) env create --quiet --prefix "$(CURDIR)/.env-conda" --file environment.yml
	@touch $@

# The tests compare Loom's results with graphite-ir's.
.env-conda/.has-dev: .env-conda/.created pyproject.toml
	.env-conda/bin/python $(INSTALL) '.[dev,fx,heterograph,llvm,mlir,onnx,spark,view]' graphite-ir
	@touch $@

.env-conda/.has-bench: .env-conda/.created pyproject.toml
	.env-conda/bin/python $(INSTALL) '.[bench,fx,heterograph,llvm,mlir,onnx,spark]'
	@touch $@
