.PHONY: model chaos

EXAMPLES ?= 300

model: $(VENV) ## Search random histories for a broken promise; EXAMPLES says how many, SEED repeats a search
	MODEL_EXAMPLES=$(EXAMPLES) MODEL_SEED=$(SEED) $(BIN)/pytest tests/model $(ARGS)

chaos: $(VENV) ## Kill and pause real processes under load, and check the promises; ARGS=--help lists the options
	$(BIN)/python -m chaos $(ARGS)
