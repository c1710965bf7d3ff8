import pytest

from ppaflow.api.release import ReleaseKey
from ppaflow.model.series import Series, SeriesTable
from ppaflow.rules.schemes import Scheme
from ppaflow.rules.version_forms import meant_by

SCHEME = Scheme(SeriesTable([Series("noble", "24.04", True, True), Series("jammy", "22.04", True, True)]))
UPLOADS = {
    "noble": ["1.9-1+noble1", "1.10-1+noble1", "1.10-1+noble2", "2.0-1", "3.0~ppa1~ubuntu24.04.1"],
    "jammy": ["1.9-1+jammy1", "1.10-1+jammy1", "2.0-1~jammy1", "3.0~ppa2~ubuntu22.04.1"],
}
KEYS = [ReleaseKey("app", version, series) for series, versions in UPLOADS.items() for version in versions]


@pytest.mark.parametrize(
    ("typed", "last"),
    [
        ("1.10-1+noble1", "1.10-1+noble1"),
        ("1.10-1", "1.10-1+jammy1 1.10-1+noble1 1.10-1+noble2"),
        ("2.0-1", "2.0-1"),
        ("2.0-*", "2.0-1 2.0-1~jammy1"),
        ("1.*", "1.10-1+jammy1 1.10-1+noble1 1.10-1+noble2"),
        ("1.[0-9]-1", "1.9-1+jammy1 1.9-1+noble1"),
        ("1.*+jammy?", "1.10-1+jammy1"),
        ("3.0~ppa2", "3.0~ppa1~ubuntu24.04.1 3.0~ppa2~ubuntu22.04.1"),
        (None, "3.0~ppa1~ubuntu24.04.1 3.0~ppa2~ubuntu22.04.1"),
    ],
)
def test_each_form(typed, last):
    assert [key.version for key in meant_by(typed, KEYS, SCHEME)[-1]] == last.split()


@pytest.mark.parametrize("typed", ["1.1", "1.10", "1.10-1+noble", "4.*", "1.10-1+NOBLE1"])
def test_a_mere_start_of_a_version_names_nothing(typed):
    assert meant_by(typed, KEYS, SCHEME) == []
