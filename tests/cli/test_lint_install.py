"""What `lint`, and so the compiler, says of `install` and of placeholders."""

import pytest

from cli.test_lint import GOOD, errors

HEAD = GOOD.partition("    - name: smoke")[0]
CASES = {
    "install: {}": None,
    "install: {spec: {template: {spec: {containers: [{name: install, workingDir: /}]}}}}": None,
    "install: {run: 'echo $(PPAFLOW_VERSION) $(date)', resources: {limits: {cpu: 1}}}": None,
    "install: {}, when: Built": "when: install runs on Published",
    "install: {}, per: Snapshot": "per: install cannot run per Snapshot; use Architecture or Release",
    "install: {upgradeFrom: acme/nightly}": "install.upgradeFrom: a PPA lists only its newest version",
    "install: {image: 'u:$(PPAFLOW_SERIE)'}": "install.image: $(PPAFLOW_SERIE) is not a placeholder",
    "install: {run: 'echo $(PPAFLOW_PKG)'}": "install.run: $(PPAFLOW_PKG) is not a placeholder",
    "install: {nodeSelector: {a.b/c: $(PPAFLOW_NODE_ARCH)}}, per: Release": "a.b/c: a run per Release has no",
    "install: {resources: {limits: {memory: 1GB}}}": "install.resources.limits.memory: must be a quantity",
    "install: {tolerations: [{kye: a}]}": "install.tolerations[0].kye: unknown field",
    "install: {spec: {backofLimit: 1}}": "install.spec.backofLimit: unknown field",
    "install: {spec: {template: 3}}": "install.spec: it must be part of a JobSpec",
    "install: {spec: {template: {spec: {containers: [{name: install, args: []}]}}}}": "Use the fields image and run",
    "when: Built, notify: {urlSecretRef: {name: a, key: b}, format: JSON, body: {a: [$(PPAFLOW_NODE_ARCH)]}}": (
        "notify.body.a[0]: a run per Release has no"
    ),
}


@pytest.mark.parametrize("stage", CASES)
def test_lint(tmp_path, stage):
    found = errors(tmp_path, f"{HEAD}    - {{name: a, {stage}}}\n")
    assert [CASES[stage] in each for each in found] == ([True] if CASES[stage] else []), found
