import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from api.spellings import MEANINGS, NOT_PPAS
from ppaflow.model.archive import Archive

quick = settings(deadline=None, database=None, derandomize=True)
names = st.just("ubuntu") | st.from_regex(r"[a-z0-9][a-z0-9+.-]{0,30}", fullmatch=True)
spaces = st.text(" \t\r\n", max_size=3)
FORMS = (
    "ppa:{}/{}",
    "{}/{}",
    "ppa:~{}/ubuntu/{}",
    "~{}/ubuntu/{}/",
    "https://launchpad.net/~{}/+archive/ubuntu/{}/+packages?field.series_filter=jammy",
    "https://api.launchpad.net/devel/~{}/+archive/ubuntu/{}",
    "https://ppa.launchpadcontent.net/{}/{}/ubuntu",
)


@pytest.mark.parametrize(("text", "meaning"), MEANINGS.items())
def test_a_spelling_means_its_ppa(text, meaning):
    assert str(Archive.parse(text)) == meaning


@pytest.mark.parametrize("text", NOT_PPAS)
def test_anything_else_is_refused_with_an_example(text):
    with pytest.raises(ValueError, match="such as ppa:acme/nightly"):
        Archive.parse(text)


def test_the_token_in_a_private_apt_address_is_not_repeated():
    with pytest.raises(ValueError, match="does not name a PPA") as refused:
        Archive.parse("https://me:hush@private-ppa.launchpadcontent.net/acme/nightly/ubuntu")
    assert "hush" not in str(refused.value)


@quick
@given(names, names, st.sampled_from(FORMS), st.sampled_from([str, str.upper, str.title]), spaces, spaces)
def test_any_ppa_in_any_spelling(owner, name, form, case, before, after):
    assert Archive.parse(before + case(form.format(owner, name)) + after) == Archive(owner, name)


@quick
@given(st.lists(st.sampled_from(["ppa:", "~", "/", "/", "a", "B", ".", "..", "+archive", "ubuntu", "%2f", "?", " "])))
def test_whatever_is_accepted_gives_a_plain_path_that_means_the_same(parts):
    try:
        archive = Archive.parse("".join(parts))
    except ValueError as error:
        assert "does not name a PPA" in str(error)
    else:
        assert Archive.parse(str(archive)) == Archive.parse(archive.path) == archive
        assert archive.path.count("/") == 4
        assert archive.name[0].isalnum()
