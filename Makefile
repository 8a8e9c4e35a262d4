# Each target makes the virtual environment and installs what it needs.
PYTHON ?= python3
VENV ?= .venv
OUT ?= out/demo
PYTEST_FLAGS ?= -n 2

BIN := $(VENV)/bin
# The tensors in tests are small, so processes help where threads only contend.
ONE_THREAD := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 MKL_NUM_THREADS=1

.PHONY: demo test lint docs course experiments quick-experiments
.NOTPARALLEL:

demo: $(VENV)/.has-base
	$(BIN)/citetopics demo --out "$(OUT)"

test: $(VENV)/.has-dev
	$(ONE_THREAD) $(BIN)/pytest $(PYTEST_FLAGS)

lint: $(VENV)/.has-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# The site, in out/site/index.html.
docs: $(VENV)/.has-docs
	$(ONE_THREAD) $(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning --conf-dir docs/site --doctree-dir out/doctrees . out/site

course: $(VENV)/.has-course
	$(BIN)/jupyter lab course

# The other files in the folder are what these scripts share.
EXPERIMENTS := $(shell grep -l '^if __name__ == "__main__"' experiments/*.py)

experiments: $(VENV)/.has-dev $(VENV)/.has-peers
	@for script in $(EXPERIMENTS); do echo "$$script"; $(BIN)/python $$script || exit 1; done

quick-experiments: $(VENV)/.has-dev $(VENV)/.has-peers
	@for script in $(EXPERIMENTS); do \
		echo "$$script --quick"; \
		$(ONE_THREAD) $(BIN)/python $$script --quick --fresh || exit 1; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

# A stamp for the package alone, and one for each extra.
$(VENV)/.has-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".$(if $(filter base,$*),,[$*])"
	touch $@
