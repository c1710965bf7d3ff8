from base64 import b64encode
from urllib.parse import urlsplit

import pytest
from lazr.restfulclient.errors import BadRequest, Unauthorized

from simulator.harness import NIGHTLY, PATH


@pytest.fixture(autouse=True)
def private(sim):
    sim.control("archive", archive=NIGHTLY, private=True)
    sim.release()


def apt_url(sim, token="token"):
    launchpad = sim.launchpad(token)
    # A POST to /people/+me itself is redirected, and so becomes a GET.
    return launchpad.load(launchpad.me.self_link).getArchiveSubscriptionURL(archive=PATH)


def index_status(sim, url, login=None):
    parts = urlsplit(url)
    login = f"{parts.username}:{parts.password}" if login is None else login
    headers = {"Authorization": f"Basic {b64encode(login.encode()).decode()}"} if login else {}
    return sim.request(f"{parts.path}/dists/noble/InRelease", headers=headers).status


def test_the_index_needs_the_subscriptions_password(sim):
    url = apt_url(sim)
    assert apt_url(sim) == url
    assert [index_status(sim, url, login) for login in (None, "", "simulated-user:wrong")] == [200, 401, 401]
    assert sim.stats(f"?archive={NIGHTLY}")["apt_requests"] == 3


def test_an_owner_with_no_subscription_can_make_one(sim, archive):
    old = apt_url(sim)
    sim.control("archive", archive=NIGHTLY, subscribed=False)
    with pytest.raises(Unauthorized, match="valid subscription"):
        apt_url(sim)
    assert archive.newSubscription(subscriber=sim.launchpad().me).status == "Active"
    assert (index_status(sim, old), index_status(sim, apt_url(sim))) == (401, 200)
    with pytest.raises(BadRequest, match="already has"):
        archive.newSubscription(subscriber=sim.launchpad().me)


@pytest.mark.parametrize("token", [{"role": "subscriber"}, {"write": False}], ids=str)
def test_the_url_needs_no_right_to_write(sim, token):
    sim.control("token", token="mine", **token)
    assert index_status(sim, apt_url(sim, "mine")) == 200


@pytest.mark.parametrize("token", [{"role": "uploader"}, {"role": "outsider"}, {"private": False}], ids=str)
def test_others_get_no_url(sim, token):
    sim.control("token", token="mine", **token)
    with pytest.raises(Unauthorized):
        apt_url(sim, "mine")


def test_nobody_gets_anothers_url(sim):
    with pytest.raises(Unauthorized, match="context user"):
        sim.launchpad().load("/~simulated-subscriber").getArchiveSubscriptionURL(archive=PATH)


def test_a_subscriber_is_not_shown_the_upload(sim):
    sim.control("token", token="mine", role="subscriber")
    [entry] = sim.archive(token="mine").getPublishedSources().entries
    assert entry["packageupload_link"] == "tag:launchpad.net:2008:redacted"
