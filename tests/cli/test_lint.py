import json

import pytest
import yaml

from cli.command import ppaflow
from ppaflow.api.subscription import PPASubscription
from ppaflow.model.series import SeriesTable
from ppaflow_cli.linting.report import Report
from ppaflow_operator.actions.job import manifest as job_manifest
from ppaflow_sandbox.errors import SandboxError
from ppaflow_sandbox.kube import KubeError

GOOD = """\
apiVersion: ppaflow.dev/v1alpha1
kind: PPASubscription
metadata:
  name: nightly
spec:
  archive: ppa:acme/nightly
  suspend: false
  match:
    series: [noble]
  stages:
    - name: smoke
      when: Published
      job:
        spec:
          template:
            spec:
              containers:
                - name: test
                  image: ubuntu
"""


def linted(tmp_path, content):
    (tmp_path / "a.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
    report = Report()
    report.read(str(tmp_path / "a.yaml"))
    report.check_meaning(SeriesTable())
    return report


def errors(tmp_path, content):
    return [f"{each.line}: {each.field}: {each.message}" for each in linted(tmp_path, content).errors]


APPLIED = [
    ("suspend: false", "suspend: n", None),
    ("suspend: false", "suspend:", None),
    ("series: [noble]", "versions: [1:2.0, 2026-03-01, 1.2.3]", None),
    ("suspend: false", "suspend: true\n  suspend: false", None),
    ("suspend: false", 'suspend: "false"', "7: spec.suspend: must be true or false. Write it without quotes."),
    ("suspend: false", "mode: live", "7: spec.mode: must be one of Shadow, Notify, Live. Did you mean Live?"),
    ("suspend: false", "sweep_interval: 1m", "7: spec.sweep_interval: unknown field. Did you mean sweepInterval?"),
    ("suspend: false", "retention: 30 days", "7: spec.retention: is not a duration. Did you mean 30d?"),
    ("suspend: false", "webhook: {}", "7: spec.webhook: give it a secretRef or set managed: true"),
    ("series: [noble]", "series: [24.10]", '9: spec.match.series[0]: must be a string. Quote it: "24.10".'),
    ("series: [noble]", "series: noble", '9: spec.match.series: must be a list. Write ["noble"].'),
    ("series: [noble]", "series:\n      - !focal", "10: spec.match.series[0]: is empty, for YAML reads ! as a tag"),
    ("name: smoke", "name: y", '11: spec.stages[0].name: must be a string. Quote it: "y".'),
    ("name: nightly", "name: Nightly_1", "4: metadata.name: must be at most 63 lower-case letters"),
    ("name: nightly", "name: a\n  labels: {tier: 1}", "5: metadata.labels.tier: must be a string"),
    ("  archive: ppa:acme/nightly\n", "", "5: spec.archive: is required."),
    ("v1alpha1", "v1", "1: apiVersion: must be ppaflow.dev/v1alpha1."),
    ("      when: Published\n", "", "11: spec.stages[0].when: give the stage a trigger"),
    ("  suspend", "\tsuspend", "7: : not valid YAML"),
]


@pytest.mark.parametrize(("old", "new", "error"), APPLIED, ids=[new or old for old, new, _ in APPLIED])
def test_it_agrees_with_kubectl_and_the_api_server(cluster, tmp_path, old, new, error):
    text = GOOD.replace(old, new)
    found = errors(tmp_path, text)
    try:
        cluster.kube.kubectl("create", "--dry-run=server", "-f", "-", stdin=text)
    except SandboxError as refusal:
        assert error and len(found) == 1 and found[0].startswith(error), (found, refusal)
    else:
        assert not error and not found


JOBS = [
    ("resources: {limits: {cpu: 1, memory: 1Gi}}", None),
    ("readinessProbe: {tcpSocket: {port: 80}}", None),
    ("resources: {limits: {memory: 1GB}}", "resources.limits.memory: must be a quantity"),
    ("comand: [sh]", "comand: unknown field. Did you mean command?"),
    ("command: sh", "command: must be a list"),
    ("env: [{name: A, value: 1}]", "env[0].value: must be a string"),
    ("env: [{value: a}]", "env[0].name: is required"),
    ("volumeMounts: [{name: data, mountPath: /d}]", "volumeMounts[0].name: the Pod has no volume data"),
]


@pytest.mark.parametrize(("field", "error"), JOBS, ids=[field for field, _ in JOBS])
def test_it_agrees_with_the_dry_run_of_a_job(cluster, tmp_path, field, error):
    text = f"{GOOD}{' ' * 18}{field}\n"
    found = errors(tmp_path, text)
    template = PPASubscription.model_validate(yaml.safe_load(text)).spec.stages[0].job
    try:
        job = job_manifest.manifest(template, "a", "nightly", "smoke", {})
        cluster.kube.create({"apiVersion": "batch/v1", "kind": "Job", **job}, dry_run=True)
    except (KubeError, job_manifest.Stall):
        assert error and found[0].startswith(f"20: spec.stages[0].job.spec.template.spec.containers[0].{error}"), found
    else:
        assert not error and not found


@pytest.mark.parametrize(
    "content",
    [
        GOOD.replace("\n", "\r\n").encode("utf-8-sig"),
        GOOD.encode("utf-16"),
        f"---\n# nothing\n---\nkind: ConfigMap\n---\n- a list\n---\n{GOOD}...\n",
        json.dumps({"kind": "List", "items": [yaml.safe_load(GOOD)]}, indent="\t"),
        GOOD.replace("- name: smoke", "- &base\n      name: smoke") + "    - {<<: *base, name: again}\n",
    ],
    ids=["windows", "utf-16", "among-others", "json-list", "anchors"],
)
def test_yaml_as_people_save_it(tmp_path, content):
    report = linted(tmp_path, content)
    assert (report.subscriptions, report.findings) == (1, [])


@pytest.mark.parametrize(
    "content",
    ["[" * 100_000, "a: &a [*a]", "a: {{ .Values.b }}", b"\x00\xff"],
    ids=["deep", "circular", "template", "binary"],
)
def test_what_cannot_be_read_is_one_error(tmp_path, content):
    assert len(errors(tmp_path, content)) == 1


def test_a_job_in_one_of_kueues_queues_is_refused(tmp_path):
    text = GOOD.replace("      job:\n", "      job:\n        metadata: {labels: {kueue.x-k8s.io/queue-name: builds}}\n")
    (error,) = errors(tmp_path, text)
    assert error.startswith("14: spec.stages[0].job.metadata.labels") and "is not supported: Kueue" in error


def test_it_names_file_line_and_field(simulator, tmp_path):
    (tmp_path / "good.yaml").write_text(GOOD)
    (tmp_path / "bad.yml").write_text(f"{GOOD.replace('noble', 'nobel')}---\n{GOOD}      needs: [smoke]\n")
    assert ppaflow("lint", tmp_path)[:2] == (
        1,
        f"{tmp_path}/bad.yml:9: error: spec.match.series: Ubuntu has no series nobel. Did you mean noble?\n"
        f"{tmp_path}/bad.yml:40: error: spec.stages[0].needs: smoke -> smoke is a cycle.\n"
        "3 subscriptions in 2 files: 2 errors.\n",
    )


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ("from: ppa:acme/staging, assume: ['cuda-*']", ""),
        ("form: ppa:acme/staging", "Did you mean from?"),
        ("origin: ppa:acme/staging", "promote.origin"),
        ("from: staging", "promote.from"),
        ("from: acme/stable", "name another archive"),
        ("assume: cuda", "a list"),
    ],
)
def test_where_a_promotion_copies_from_and_what_it_assumes(fields, said):
    text = GOOD[: GOOD.index("      job:")] + f"      promote: {{archive: ppa:acme/stable, {fields}}}\n"
    result = ppaflow("lint", "--offline", "-", stdin=text + "  credentialsSecretRef: {name: a, key: b}\n")
    assert said in result.out and result.code == bool(said)
