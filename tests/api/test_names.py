import re

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from ppaflow.api.routes import route_key, split_route_key
from ppaflow.api.run import RunKey
from ppaflow.base.names import object_name, package_label, state_name, version_tag

quick = settings(deadline=None, database=None, derandomize=True)
JOB_NAME = r"[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?"
LABEL_VALUE = r"[A-Za-z0-9]([A-Za-z0-9_.-]{0,61}[A-Za-z0-9])?"
IMAGE_TAG = r"[A-Za-z0-9_][A-Za-z0-9_.-]{0,127}"
texts = st.text(max_size=200) | st.text("aA1.+~:-", max_size=200)
# Few characters and a shared start, so that two values often have one slug.
lookalikes = st.tuples(
    st.sampled_from(["", "1.0", "a" * 130]), st.lists(st.text("aA.+~:-", max_size=3), min_size=2, unique=True)
).map(lambda parts: [parts[0] + end for end in parts[1]])


@quick
@given(texts, st.lists(st.none() | texts, max_size=4))
@example("a" * 49 + "-b", [])
def test_any_object_name_is_legal_for_a_job(readable, identity):
    assert re.fullmatch(JOB_NAME, object_name(readable, *identity))
    assert re.fullmatch(JOB_NAME, state_name(readable, "ppa:acme/nightly"))


@quick
@given(st.none() | texts)
@example("libsigc++-2.0")
@example("a" * 75)
def test_any_package_has_a_legal_label(package):
    assert re.fullmatch(LABEL_VALUE, package_label(package))


@quick
@given(texts.filter(bool))
@example("1:15~++20220628042203+b941857b40ed-1~exp1~20220628042250.263")
def test_any_version_has_a_legal_tag(version):
    assert re.fullmatch(IMAGE_TAG, version_tag(version))


@pytest.mark.parametrize(
    "name_of",
    [
        package_label,
        version_tag,
        pytest.param(lambda text: RunKey("smoke", "hello", text).object_name("nightly", "ppa:a/b"), id="run"),
    ],
)
@quick
@given(lookalikes)
@example(["1.0~rc1", "1.0+rc1", "1.0-rc1", "1.0A", "1.0a", "1.10", "1.1"])
def test_lookalikes_keep_apart(name_of, values):
    assert len(set(map(name_of, values))) == len(values)


def test_the_parts_of_an_identity_keep_apart():
    identities = [("a-b", "c"), ("a", "b-c"), ("a", None), (None, "a"), ("a", ""), ("a",)]
    assert len({object_name("same", *identity) for identity in identities}) == len(identities)


def test_plain_values_stay_readable():
    assert (package_label("python3.11"), version_tag("0.19.3-0ubuntu1")) == ("python3.11", "0.19.3-0ubuntu1")


@quick
@given(st.from_regex(JOB_NAME, fullmatch=True), st.from_regex(r"[a-z0-9.-]{1,63}", fullmatch=True))
def test_a_route_key_names_one_subscription(namespace, subscription):
    assert split_route_key(route_key(namespace, subscription)) == (namespace, subscription)
