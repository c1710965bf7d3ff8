import json
from datetime import UTC, datetime

from hypothesis import given, settings
from hypothesis import strategies as st

from ppaflow.api.event import PackageUploadEvent
from ppaflow.launchpad.payloads import BadPayload, journal_entry
from ppaflow.model.archive import Archive
from ppaflow_receiver.answers import CODES
from receiver.hook import ARCHIVE, BINARY, BUILD, SOURCE, changed

quick = settings(deadline=None, database=None, derandomize=True, max_examples=200)
events = st.sampled_from([SOURCE, BINARY, BUILD])
FIELDS = sorted({key for event in (SOURCE, BINARY, BUILD) for key in event["payload"]})
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text(max_size=3), inner, max_size=2),
    max_leaves=3,
)


def parse(event_type, body):
    return journal_entry(
        subscription="nightly",
        archive=Archive("acme", "nightly"),
        delivery_id="1",
        event_type=event_type,
        body=body,
        received_at=datetime(2026, 1, 1, tzinfo=UTC),
    )


def fields(event, **style):
    spec = parse(event["type"], json.dumps(event["payload"], **style).encode()).spec
    return spec.but(body_digest="")


def assert_stored_or_refused(event_type, body):
    try:
        entry = parse(event_type, body)
    except BadPayload as problem:
        assert CODES[problem.reason] == (422,)
        assert problem.message.isprintable()
        assert len(problem.message) < 300
    else:
        assert PackageUploadEvent.model_validate(entry.dump()) == entry
        assert entry.spec.archive == ARCHIVE
        assert all(value.isprintable() for value in entry.spec.dump().values())


@quick
@given(events.map(lambda event: event["type"]) | st.text(), st.binary() | values.map(lambda v: json.dumps(v).encode()))
def test_any_bytes_are_stored_or_refused(event_type, body):
    assert_stored_or_refused(event_type, body)


@quick
@given(
    events, st.sets(st.sampled_from(FIELDS), max_size=1), st.dictionaries(st.sampled_from(FIELDS), values, max_size=2)
)
def test_any_damaged_payload_is_stored_or_refused(event, without, replaced):
    assert_stored_or_refused(event["type"], json.dumps(changed(event, without, **replaced)["payload"]).encode())


@quick
@given(events, st.dictionaries(st.text().filter(lambda key: key not in FIELDS), values, max_size=3), st.booleans())
def test_unknown_fields_and_layout_change_nothing(event, extra, ascii_only):
    extended = {"type": event["type"], "payload": event["payload"] | extra}
    assert fields(extended, indent=2, sort_keys=True, ensure_ascii=ascii_only) == fields(event)


@quick
@given(st.from_regex(r"[a-z0-9][a-z0-9+.-]{1,74}", fullmatch=True), st.text("019aA.+~:-", min_size=1, max_size=100))
def test_names_and_versions_are_kept_exactly(package, version):
    spec = fields(changed(SOURCE, package_name=package, package_version=version))
    assert (spec.package_name, spec.package_version) == (package, version)


@quick
@given(st.sampled_from([(SOURCE, "package_upload"), (BUILD, "build")]), st.text("/.?#@%a1", max_size=6), st.booleans())
def test_a_link_that_is_kept_ends_in_a_number_under_its_own_path(case, addition, in_front):
    event, key = case
    link = event["payload"][key]
    try:
        spec = fields(changed(event, **{key: addition + link if in_front else link + addition}))
    except BadPayload as problem:
        assert problem.reason == "InvalidField"
    else:
        parent, _, number = getattr(spec, key).rpartition("/")
        assert (parent, number.isdigit()) == (link.rpartition("/")[0], True)
