from debian.debian_support import version_compare
from hypothesis import given, settings
from hypothesis import strategies as st

from ppaflow.model.versions import compare

pieces = st.lists(st.sampled_from(["0", "00", "1", "9", "10", "a", "Z", "~", "+", "."]), max_size=3).map("".join)
endings = st.builds("{}{}".format, pieces, st.just("") | pieces.filter(bool).map("-{}".format))
starts = st.sampled_from(["0", "1", "01", "0:1", "1:1", "10:1", "2:1:", "1-1"])


@settings(max_examples=200, derandomize=True)
@given(starts, starts, endings, endings)
def test_versions_sort_as_python_debian_sorts_them(start, other_start, ending, other_ending):
    for other in (start + other_ending, other_start + ending):
        assert compare(start + ending, other) == version_compare(start + ending, other)


def test_text_that_is_no_version_has_a_place_too():
    assert compare("é\n-", "1" * 5000) == 1
