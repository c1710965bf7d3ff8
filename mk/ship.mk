.PHONY: e2e e2e-shell image manifests

e2e: $(VENV) ## Build the image, install the chart and test ppaflow in Pods; ARGS go to pytest
	$(BIN)/python -m e2e test $(ARGS)

e2e-shell: $(VENV) ## Open a shell on the cluster of `make e2e`, ready for docs/install.md
	$(BIN)/python -m e2e shell

image: $(VENV) ## Build the image into build/ppaflow.tar, with or without a container engine
	$(BIN)/python -m e2e image

manifests: $(VENV) ## Copy deploy/crds into the chart, and write deploy/base from the chart
	rm -f charts/ppaflow/files/crds/*.yaml
	cp deploy/crds/*.yaml charts/ppaflow/files/crds/
	helm=$$($(BIN)/ppaflow sandbox tool helm) && \
		objects=$$("$$helm" template ppaflow charts/ppaflow --namespace ppaflow --set crds.install=false) && \
		printf '# Generated from charts/ppaflow by `make manifests`.\n%s\n' "$$objects" > deploy/base/ppaflow.yaml
