.PHONY: test-live

test-live: $(VENV) ## Check the client, read-only, against the real Launchpad: PPA=ppa:owner/name
	@$(BIN)/python tests/live/checks.py "$$PPA"
