from ppaflow.api.run import RunKey
from ppaflow.api.stage import Trigger
from ppaflow.base.names import DONE_LABEL
from ppaflow.rules.facts import History
from ppaflow.rules.plan import new_run


def test_a_pruned_run_leaves_nothing_in_memory():
    history = History()
    run = new_run("nightly", "release", "ppa:a/b", Trigger.BUILT, RunKey("smoke", "hello", "1.0", "noble"))
    history.add_run(run)
    assert history.runs_of(run.key) == [run]
    history.drop_run(run.name)
    assert vars(history) == vars(History())


def test_a_run_is_open_until_it_is_done_and_again_if_it_returns():
    history = History()
    run = new_run("nightly", "release", "ppa:a/b", Trigger.BUILT, RunKey("smoke", "hello", "1.0", "noble"))
    done = run.but(metadata=run.metadata.but(labels={DONE_LABEL: "true"}))
    for stored, expected in ((run, [run]), (done, []), (run, [run])):
        history.add_run(stored)
        assert list(history.open_runs.values()) == expected
