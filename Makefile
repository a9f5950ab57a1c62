PYTHON ?= python3
VENV ?= .venv
EXP ?= exp
BIN := $(VENV)/bin

# Paths reach the shell as variables, so that spaces and quotes in them stay text.
export CORPUS NOISE EXP SPEECH TASK KALDI_SYSTEM LIBRISPEECH_URL
NOISE_OPTION = $${NOISE:+--noise "$$NOISE"}

.PHONY: install demo test test-slurm lint docs librispeech bench bench-full bench-wide

install: $(VENV)/.with-core

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(0 if sys.version_info >= (3, 11) else "ivtk needs Python 3.11 or later; set PYTHON")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.with-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.$(if $(filter core,$*),,[$*])'
	@$(BIN)/python -m compileall -q ivtk # recipes start hundreds of processes
	@touch $@

demo: install
	$(BIN)/ivtk demo $${CORPUS:+--corpus "$$CORPUS"} $(NOISE_OPTION) "$$EXP/demo$${CORPUS:+-corpus}"

test: $(VENV)/.with-test
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile --ignore tests/slurm

test-slurm: $(VENV)/.with-test
	$(BIN)/pytest -q tests/slurm

lint: $(VENV)/.with-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck recipes/*/*.sh benchmarks/*.sh .ci/run

docs: install
	$(BIN)/python -m ivtk.cli.reference >docs/commands.md

librispeech: install
	$(BIN)/ivtk download-librispeech $${LIBRISPEECH_URL:+--url "$$LIBRISPEECH_URL"} "$$EXP/librispeech"
	$(BIN)/ivtk demo --robust --corpus "$$EXP/librispeech/corpus" $(NOISE_OPTION) "$$EXP/librispeech"

bench: install
	$(BIN)/python -m benchmarks.versus_kaldi $${SPEECH:+--speech "$$SPEECH"} \
	  $${TASK:+--task "$$TASK" --kaldi-system "$$KALDI_SYSTEM"} "$$EXP/bench"

bench-full: install
	$(BIN)/python -m benchmarks.full_size "$$EXP/bench-full"

bench-wide: install
	$(BIN)/python -m benchmarks.wide "$$EXP/bench-wide"
