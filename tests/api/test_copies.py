"""`but` sets pydantic's own attributes, so a new pydantic must not part it from `model_copy`."""

from ppaflow.api.release import Member
from ppaflow.api.run import RunStatus


def test_a_changed_copy_is_all_that_pydantic_would_make():
    status = RunStatus(reason="Old")
    ours, theirs = status.but(message="new"), status.model_copy(update={"message": "new"})
    assert ours.__getstate__() == theirs.__getstate__()
    assert status.__getstate__() == RunStatus(reason="Old").__getstate__()


def test_an_update_that_changes_nothing_makes_no_copy():
    status = RunStatus(reason="Old")
    assert status.updated(reason="Old", message=None) is status
    assert status.updated(reason="Old", message="new") == RunStatus(reason="Old", message="new")


def test_what_a_model_has_worked_out_is_neither_copied_nor_compared_nor_stored():
    fields = {"package": "hello", "version": "1", "series": "noble"}
    member = Member(**fields)
    assert member.key.version == "1"
    assert member.but(version="2").key.version == "2"
    assert (member, hash(member), member.dump()) == (Member(**fields), hash(Member(**fields)), fields)
