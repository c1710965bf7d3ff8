from ppaflow.api.run import RunKey
from ppaflow.api.stage import Trigger
from ppaflow.rules.facts import History
from ppaflow.rules.plan import new_run


def test_a_pruned_run_leaves_nothing_in_memory():
    history = History()
    run = new_run("nightly", "release", "ppa:a/b", Trigger.BUILT, RunKey("smoke", "hello", "1.0", "noble"))
    history.add_run(run)
    assert history.runs_of(run.key) == [run]
    history.drop_run(run.name)
    assert vars(history) == vars(History())
