"""Subscriptions as people type and join them."""

import pytest

from ppaflow.model.series import SeriesTable
from ppaflow_cli.linting.report import Report

HEAD = "apiVersion: ppaflow.dev/v1alpha1\nkind: PPASubscription\nmetadata: {name: a}\nspec:\n  archive: ppa:a/b\n"
STAGE = "  stages: [{name: a, when: BuildFailed, notify: {urlSecretRef: {name: a, key: b}}, match: %s}]\n"


def linted(tmp_path, text):
    (tmp_path / "a.yaml").write_text(text)
    report = Report()
    report.read(str(tmp_path / "a.yaml"))
    report.check_meaning(SeriesTable())
    return report


@pytest.mark.parametrize(
    ("rest", "advice"),
    [
        ("  match: {architectures: [!riscv64]}\n", 'Quote it: "!riscv64"'),
        ('  match:\n    architectures: ["!i386", !riscv64]\n', 'Quote it: "!riscv64"'),
        ("  match:\n    architectures:\n    - !riscv64\n", 'Quote it: "!riscv64"'),
        ("  match:\n    packages: [*-doc]\n", 'Quote it: "*-doc"'),
        (f"\ufeff---\n{HEAD}", "remove the byte order mark"),
        ("  match: {architectures: [x86_64]}\n", "Did you mean amd64?"),
        (STAGE % '{architectures: ["!amr64"]}', "Did you mean arm64?"),
    ],
)
def test_a_mistake_gets_its_remedy(tmp_path, rest, advice):
    (error,) = linted(tmp_path, HEAD + rest).errors
    assert advice in error.message


@pytest.mark.parametrize("joint", ["---\n\ufeff", "--- # next\r\n\ufeff# b\n", "---\n\ufeff---\n"])
def test_each_document_may_have_a_byte_order_mark(tmp_path, joint):
    report = linted(tmp_path, f"\ufeff{HEAD}{joint}{HEAD}")
    assert (report.subscriptions, report.errors) == (2, [])
