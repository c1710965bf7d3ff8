.PHONY: bench soak

bench: $(VENV) ## Measure speed and size beside a textbook kopf operator; ARGS names benchmarks
	$(BIN)/python -m bench $(ARGS)
	$(if $(ARGS),,$(BIN)/ppaflow sandbox cluster --no-node -- $(BIN)/python -m bench.cli)

soak: $(VENV) ## Run for an hour, and show memory and disk
	$(BIN)/python -m bench soak
