"""Histories that a short random search would seldom reach."""

import pytest

from model import jobs
from model.common_moves import MINUTE
from model.specs import RETENTION, RETRY_LIMIT
from model.wire import Fault

HISTORIES = []


def kept(history):
    HISTORIES.append(history)
    return history


@kept
def a_former_leader_wakes_with_an_older_version(state):
    state.subscribe({"accept"})
    state.upload(until="published", then=Fault("pause", "POST stageruns"))
    state.upload(until="published")
    state.work(operator=0)


@kept
def a_release_is_deleted_while_its_start_is_cut_short(state):
    state.subscribe({"accept"})
    state.upload(then=Fault("crash", "PATCH jobs"))
    state.delete()


@kept
def a_former_leader_wakes_to_a_job_that_has_been_and_gone(state):
    state.subscribe({"accept"})
    state.upload(then=Fault("pause", "POST jobs"))
    state.work(operator=1)
    state.delete_job()
    state.work(operator=0)


@kept
def a_rejection_is_replayed_after_pruning(state):
    state.subscribe({"refused"})
    state.reject()
    state.outlast_retention()
    state.deliver_late_or_again()


@kept
def a_run_is_approved_while_no_operator_runs(state):
    state.subscribe({"ship"})
    state.upload(until="published")
    state.end_jobs()
    state.wait(then=Fault("crash"))
    state.approve(then=None)


@kept
def binaries_are_superseded_before_any_index_lists_them(state):
    state.subscribe({"install"})
    state.upload(until="built")
    state.publish(indexes=False, then="work")
    state.upload(until="built")
    state.delete()
    state.publish(then="work")


@kept
def binaries_are_superseded_while_a_run_waits(state):
    state.subscribe({"install"})
    state.edit({"suspend": True})
    state.upload(until="published")
    state.upload(until="built")
    state.delete()
    state.publish(then="work")


@kept
def a_standby_takes_over_with_stale_lists(state):
    state.subscribe({"accept"})
    state.upload(until="published", then=Fault("pause", "POST stageruns"))
    state.upload(until="published")
    state.work(operator=0, fault=Fault("crash", "GET"))
    state.upload(then=None)
    state.work_with_stale_watches_and_lists(operator=0, watch_lag=12)


@kept
def a_release_is_deleted_while_its_promotion_is_cut_short(state):
    state.subscribe({"promote"})
    state.upload(until="published", then=Fault("crash", "POST launchpad"))
    state.delete()
    state.wait(MINUTE)


@kept
def a_release_comes_back_after_its_promotion_was_withdrawn(state):
    state.subscribe({"promote"})
    state.upload(until="published", then=Fault("crash", "PATCH stageruns", after=True))
    state.delete(then="work")
    state.copy()
    state.publish(then="work")


@kept
def a_release_comes_back_after_its_backfill_was_skipped(state):
    state.subscribe({"accept"}, past="published")
    state.backfill(then=None)
    state.delete(then="work")
    state.copy(then="work")


@kept
def a_former_leader_wakes_with_a_retry_for_an_earlier_attempt(state):
    """The one retry past the limit that nothing can prevent. No other may follow from it."""
    state.subscribe({"retry", "page"})
    state.upload()
    state.build(status="FAILEDTOBUILD")
    state.wait(MINUTE, then=Fault("pause", "POST launchpad"))
    for _ in range(RETRY_LIMIT):
        state.wait()
        state.wait()
        state.build(status="FAILEDTOBUILD")
    state.work(operator=0)


@kept
def a_former_leader_wakes_knowing_nothing_of_the_last_retry(state):
    state.subscribe({"retry", "page"})
    state.upload()
    state.build(status="FAILEDTOBUILD")
    state.wait(MINUTE)
    state.wait(then=Fault("pause", "GET"))
    for _ in range(RETRY_LIMIT - 1):
        state.build(status="FAILEDTOBUILD")
        state.wait(MINUTE)
    state.build(status="FAILEDTOBUILD", then=None)
    state.wait(then=None)
    state.work_with_stale_watches_and_lists(operator=0, watch_lag=12)


@kept
def the_operator_crashes_between_a_failure_and_its_handler(state):
    state.subscribe({"accept", "mourn"})
    state.upload(until="published")
    state.end_jobs("fail", then=Fault("crash", "POST stageruns"))


@kept
def the_version_before_failed_and_was_retried(state):
    """So there is no recovery, which `explain` can tell only from that version's runs."""
    state.subscribe({"retry", "mended"})
    state.upload()
    state.build(status="FAILEDTOBUILD")
    state.wait(MINUTE)
    state.upload(until="published")


@kept
def a_group_grows_after_its_job_was_created_and_before_that_was_recorded(state):
    state.subscribe({"group"})
    state.upload(until="published", then=Fault("crash", "POST jobs", after=True))
    state.edit({"suspend": True})
    state.copy(to_series="jammy", then="work")
    state.edit({"suspend": False})


@kept
def a_run_fails_before_its_release_is_recorded(state):
    state.subscribe({"accept", "mourn"})
    state.upload(webhooks="lose", then=None)
    state.wait(then=Fault("crash", "POST packagereleases"))
    state.end_jobs("fail", then=None)
    state.work_while_launchpad_is_down()


@kept
def a_release_is_copied_back_after_the_failure_before_it_was_pruned(state):
    state.subscribe({"accept"})
    state.upload()
    state.build(status="FAILEDTOBUILD")
    state.upload(until="published")
    state.edit({"stages": {"accept", "mended"}})
    state.outlast_retention()
    state.delete_and_copy_back(prune=False)


@kept
def a_pruned_run_is_backfilled_and_fails_again_while_its_handler_remains(state):
    state.subscribe({"accept", "mourn"})
    state.upload(until="published")
    state.end_jobs("fail")
    state.delete(then="work")
    state.wait(70 * MINUTE, then=None)
    state.wait(RETENTION / 2)
    state._run(jobs.expire(state.world))
    for time in (RETENTION / 2, 70 * MINUTE, 70 * MINUTE):
        state.wait(time)
    state.copy(then="work")
    state.backfill()
    state.end_jobs("fail")


@kept
def a_promotion_is_taken_over_in_mid_pass(state):
    """The former leader learns of the Running run from no watch, and is the only one left to finish it."""
    state.subscribe({"alarm", "group", "promote", "retry"}, "published", "built", Fault("pause", skip=8))
    state.keep_runs_waiting(True, ["replace Jobs", "delete"], Fault("pause", "PATCH stageruns"))
    state.work_with_a_clock_that_stepped_back(operator=0)
    state.copy(then=Fault("pause", skip=5))
    state.copy_from_another_ppa("world", then=Fault("pause", skip=12))
    state.upload(architectures=["amd64", "arm64"], until="published", then=None)
    state.keep_runs_waiting(True, ["replace Jobs", "upload"], Fault("crash", "POST stageruns", skip=1))


@kept
def a_sweep_loads_an_open_release_before_a_new_operator_has_listed_it(state):
    """The sweep finds no news in it, so only the listing can set its polls going."""
    state.subscribe({"install"})
    state.upload(until="built")
    state.publish(indexes=False, then="work")
    state.wait()
    state._run(state.world.kill(0))
    state.upload("world", webhooks="lose", then=None)
    state.publish()
    state.work(fault=Fault("timeout", "GET stageruns"))


@pytest.mark.parametrize("history", HISTORIES)
def test_it_breaks_no_promise(play, history):
    play(history)
