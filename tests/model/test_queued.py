"""A notification that waits long for its turn."""

import asyncio

import pytest

from model.common_moves import MINUTE
from ppaflow.api.run import StageRun
from ppaflow_operator.actions.notify import action as notify


@pytest.mark.parametrize(("is_retried", "second"), [(False, "Sent"), (True, "TriggerLapsed")])
def test_it_goes_only_if_its_trigger_still_holds(play, monkeypatch, is_retried, second):
    architectures, post, sent = ["amd64", "arm64"], notify.post, []

    def history(state):
        async def slow_at_first(*arguments):
            sent.append(await post(*arguments))
            if len(sent) == 1:
                (queue,) = state.world.operators[0].worker.services.outbox.queues.values()
                async with asyncio.timeout(60):
                    while not queue._waiting:
                        await asyncio.sleep(0.01)
                state.world.clock.tick(2 * MINUTE)
                for architecture in architectures if is_retried else ():
                    state.ppa.change("build", state.ppa.active()[0], architecture=architecture, status="NEEDSBUILD")
            return sent[-1]

        monkeypatch.setattr(notify, "post", slow_at_first)
        state.subscribe({"alarm"})
        state.upload(architectures=architectures)
        for architecture in architectures:
            state.build(architecture=architecture, status="FAILEDTOBUILD", then=None)
        state.work()
        reasons = sorted(run["status"]["reason"] for run in state.world.changes.of(StageRun.resource))
        assert (reasons, len(sent)) == (["Sent", second], 1 if is_retried else 2)

    play(history)
