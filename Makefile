PYTHON ?= python3
BIN := .venv/bin
FOR_TESTS := .venv/with-ingest,cluster,dev

.PHONY: demo install test lint pytest calibration bench check-gpu docs papers

demo: .venv/with-ingest
	$(BIN)/lexstore demo

install: $(FOR_TESTS)

test: $(FOR_TESTS)
	$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: $(FOR_TESTS)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/pyright

# One thread each, since two test processes share the cores.
pytest: $(FOR_TESTS)
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n 2 --dist loadfile

calibration: $(FOR_TESTS)
	$(BIN)/python -m calibration

bench: .venv/with-ingest,cluster,bench
	$(BIN)/python -m benchmarks
	$(BIN)/python -m benchmarks.growth

# For anyone with a CUDA or Apple GPU. It needs no network.
check-gpu: .venv/with-ingest
	$(BIN)/python -m benchmarks.check_gpu

docs: $(FOR_TESTS)
	$(BIN)/python docs/write_commands.py > docs/commands.md

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/with-%: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[$*]"
	touch $@

# Both papers, from nothing. docs/papers.md explains the variables.
OUT ?= out
CONTEXTS ?= 5
TEXT ?= $(if $(LEXSTORE_DATA),$(wildcard $(LEXSTORE_DATA)/wikipedia/*.gz),$(OUT)/wikipedia.txt)
WIKIPEDIA := https://raw.githubusercontent.com/jason-feng/wikiVisual/1c0fac92f29f17c1603bfffbe864e0dfdff66897/text
DATASETS := ewt uds alternation binder verbnet simlex warriner animacy object-animacy causative
DISTILBERT := distilbert/distilbert-base-uncased
FRAMED := distilbert_frames bert_frames@13..24 mpnet_frames@7..12 t5_frames@7..12
JOINED := distilbert_frames+bert_frames@13..24+mpnet_frames@7..12+t5_frames@7..12
IN_STORE := $(BIN)/lexstore --store $(OUT)/papers.lex

papers: .venv/with-ingest $(OUT)/datasets.done $(OUT)/ppmi.done $(OUT)/sgns.done
	$(IN_STORE) ingest tokens distilbert --model $(DISTILBERT) --rows proietti_tokens
	$(IN_STORE) ingest tokens gpt2 --model openai-community/gpt2 --no-bos --rows proietti_tokens
	$(IN_STORE) ingest tokens pythia --model EleutherAI/pythia-70m --no-bos --rows proietti_tokens
	$(IN_STORE) study proietti distilbert gpt2 pythia -o $(OUT)/proietti
	$(IN_STORE) ingest tokens distilbert --model $(DISTILBERT) --rows chersoni_tokens
	$(IN_STORE) ingest types distilbert_words --model $(DISTILBERT) --words chersoni_words --contexts $(CONTEXTS) $(TEXT)
	$(IN_STORE) study chersoni ppmi sgns distilbert_words distilbert -o $(OUT)/chersoni
	$(IN_STORE) ingest types distilbert_frames --model $(DISTILBERT) --words binder --layers 6
	$(IN_STORE) ingest types bert_frames --model google-bert/bert-large-uncased --words binder --layers 13..24
	$(IN_STORE) ingest types mpnet_frames --model sentence-transformers/all-mpnet-base-v2 --words binder --layers 7..12
	$(IN_STORE) ingest types t5_frames --model google/flan-t5-base --words binder --layers 7..12
	$(IN_STORE) map $(FRAMED) $(JOINED) --targets binder --method kernel --cv loo -o $(OUT)/chersoni/frames.csv

$(OUT)/datasets.done: | .venv/with-ingest
	for name in $(DATASETS); do \
	    $(IN_STORE) ingest dataset $$name $(if $(LEXSTORE_DATA),$(LEXSTORE_DATA)/$$name) --replace || exit; done
	touch $@

$(OUT)/%.done: $(TEXT) | .venv/with-ingest
	$(IN_STORE) ingest train $* $(TEXT) --method $* --min-count 10 --replace
	touch $@

$(OUT)/wikipedia.txt:
	mkdir -p $(OUT)
	curl --fail --fail-early --no-progress-meter "$(WIKIPEDIA)/AA/wiki_[00-99]" "$(WIKIPEDIA)/AB/wiki_[00-49]" > $@.part
	mv $@.part $@
