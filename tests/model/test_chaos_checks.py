"""The chaos run's checks can fail."""

import base64

import pytest

from qa.chaos.leaks import Leaks
from qa.chaos.starts import Starts, Work
from qa.chaos.traces import traces
from qa.chaos.verdict import judge


@pytest.mark.parametrize(
    ("change", "violation"),
    [
        ({}, None),
        ({"stored": {}}, "Acknowledged deliveries missing"),
        ({"stored": {"1": "another body"}}, "Acknowledged deliveries missing"),
        ({"started": {"smoke": 2}}, "Stages started twice"),
        ({"started": {}}, "Stages never started"),
        ({"started": {"smoke": 1, "page": 1}}, "Stages started without cause"),
        ({"gates": {"smoke": 11}}, "Stages started before their gate opened"),
        ({"gates": {"smoke": None}}, "Stages started before their gate opened"),
        ({"leaks": ["the token in operator.log"]}, "Secrets in a log, object or metric"),
    ],
)
def test_each_violation_is_named(change, violation):
    clean = {"acknowledged": {"1": "body"}, "stored": {"1": "body"}, "expected": ["smoke"], "started": {"smoke": 1}}
    found = judge(**clean | {"start_times": {"smoke": 10}, "gates": {"smoke": 9}, "leaks": []} | change)
    assert [name for name, cases in found.items() if cases] == ([violation] if violation else [])


def test_a_second_job_counts_and_a_second_sight_of_the_first_does_not():
    starts = Starts()
    for uid in ("first", "first", "second"):
        starts.add(Work("nightly", "smoke", "hello"), uid)
    assert list(starts.counts().values()) == [2]


def test_the_traces_of_a_stage_say_what_its_package_has_and_lacks():
    status = {"phase": "Publishing", "conditions": [{"reason": "AwaitingIndex", "message": "Not listed."}]}
    releases = [
        {"kind": "PackageRelease", "metadata": {"name": name}, "spec": {"package": name}, "status": status}
        for name in ("hello", "world")
    ]
    objects = {"stageruns": [], "packagereleases": releases, "packageuploadevents": []}
    assert list(traces(Work("nightly", "install", "hello"), objects)) == [
        "no stageruns",
        "PackageRelease hello, open, Publishing. AwaitingIndex: Not listed.",
        "no packageuploadevents",
    ]


@pytest.mark.parametrize("before", ["", "a", "ab"])
def test_a_secret_is_found_in_plain_text_and_anywhere_in_base64(before):
    secret = "0123456789abcdef" * 2
    leaks = Leaks({"token": secret})
    leaks.scan("plain", before + secret)
    leaks.scan("encoded", base64.b64encode(f"{before}{secret}.".encode()).decode())
    leaks.scan("clean", secret[::-1])
    assert leaks.found == {"the token in plain", "the token in encoded"}
