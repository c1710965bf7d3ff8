import pytest
from launchpadlib.credentials import Credentials
from lazr.restfulclient.errors import BadRequest, HTTPError, Unauthorized

from simulator.harness import NIGHTLY, PATH

REDACTED = "tag:launchpad.net:2008:redacted"


@pytest.mark.parametrize(
    ("private", "token", "expected"),
    [
        (False, None, "sources builds"),
        (False, {"role": "outsider"}, "sources builds"),
        (False, {"role": "owner", "write": False}, "sources builds"),
        (True, None, ""),
        (True, {"role": "outsider"}, ""),
        (True, {"role": "owner", "private": False}, ""),
        (True, {"role": "subscriber"}, "sources"),
        (True, {"role": "uploader"}, "sources builds cancel"),
        (True, {"role": "owner"}, "sources builds cancel webhooks"),
    ],
    ids=str,
)
def test_each_role_can_do_only_its_part(sim, private, token, expected):
    sim.upload()
    build_path = sim.build("FAILEDTOBUILD")[0]["payload"]["build"]
    sim.control("archive", archive=NIGHTLY, private=private)
    sim.control("token", token="mine", **token or {})
    launchpad = sim.launchpad("mine" if token else None)
    archive = launchpad.load(PATH)
    attempts = {
        "sources": archive.getPublishedSources,
        "builds": archive.getBuildRecords,
        "cancel": lambda: launchpad.load(build_path).cancel(),
        "webhooks": lambda: launchpad.load(f"{PATH}/webhooks"),
    }

    def allowed(attempt):
        try:
            attempt()
        except Unauthorized:
            return False
        return True

    assert [name for name, attempt in attempts.items() if allowed(attempt)] == expected.split()


@pytest.mark.parametrize("setting", [{"private": True}, {"enabled": False}, {"status": "Deleting"}], ids=str)
def test_a_hidden_archive_answers_with_redacted_values(sim, setting):
    sim.control("archive", archive=NIGHTLY, **setting)
    launchpad = sim.launchpad(None)
    archive = launchpad.load(PATH)
    assert (archive.private, archive.publish, archive.status) == ("private" in setting, REDACTED, REDACTED)
    assert launchpad.archives.getByReference(reference=archive.reference) is None


def test_hidden_entries_are_dropped_after_slicing(sim):
    sim.control("archive", archive=NIGHTLY, private=True)
    sim.control("token", token="reader", role="subscriber")
    sim.upload()
    builds = sim.archive(token="reader").getPublishedSources()[0].getBuilds()
    assert (builds.total_size, builds.entries) == (1, [])


def test_copying_without_upload_rights_is_a_400(sim):
    sim.release()
    sim.control("token", token="stranger", role="outsider")
    archive = sim.archive(token="stranger")
    with pytest.raises(BadRequest, match="no upload rights"):
        archive.copyPackage(source_name="hello", version="1.0", from_archive=archive, to_pocket="Release")


@pytest.mark.parametrize(("role", "text"), [("expired", "Expired token"), ("unknown", "Unknown access token")])
def test_a_bad_token_is_refused_everywhere(sim, role, text):
    sim.control("token", token="bad", role=role)
    with pytest.raises(Unauthorized, match=text):
        sim.launchpad("bad")


def test_logging_in_waits_for_the_persons_choice(sim, archive):
    credentials, web_root = Credentials("tests"), f"{sim.url}/"
    page = credentials.get_request_token(web_root=web_root)
    for choice, status in (("UNAUTHORIZED", 401), ("READ_PUBLIC", 403)):
        with pytest.raises(HTTPError) as refusal:
            credentials.exchange_request_token_for_access_token(web_root)
        assert refusal.value.response.status == status
        sim.request(f"{page}&permission={choice}")
    credentials.exchange_request_token_for_access_token(web_root)
    with pytest.raises(Unauthorized):
        list(sim.archive(token=credentials.access_token.key).webhooks)


def test_a_deleted_archive_gives_up_its_name(sim):
    sim.release()
    for name in ("nightly-deletedppa", "nightly-deletedppa1"):
        sim.control("archive", archive=NIGHTLY, status="Deleted")
        assert sim.request(f"/devel{PATH}").status == 404
        archive = sim.launchpad().load(f"/~acme/+archive/ubuntu/{name}")
        assert (archive.status, archive.publish) == ("Deleted", False)
    [source] = sim.launchpad().load(f"{PATH}-deletedppa").getPublishedSources()
    assert (source.status, source.date_removed) == ("Deleted", source.date_superseded)


def test_a_private_teams_archive_does_not_exist_for_outsiders(sim):
    sim.control("archive", archive=NIGHTLY, private=True, private_owner=True)
    assert sim.request(f"/devel{PATH}").status == 404
    assert sim.launchpad().load(PATH).status == "Active"
