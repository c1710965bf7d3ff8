"""Stopping all that a piece of work has begun, and nothing else."""

import asyncio
from contextlib import suppress

import pytest

from ppaflow_operator.manager.tasks import first_of, task_scope


def forever():
    return asyncio.Event().wait()


async def test_tasks_that_were_left_behind_are_stopped_and_those_of_others_are_not():
    left, others, is_inside = [], [], asyncio.Event()

    async def other():
        await is_inside.wait()
        others.append(asyncio.create_task(forever()))

    async def careless():
        asyncio.get_running_loop().call_soon(lambda: left.append(asyncio.create_task(forever())))
        try:
            await forever()
        finally:
            left.append(asyncio.create_task(forever()))

    outside = asyncio.create_task(other())
    async with task_scope() as tasks:
        tasks.append(asyncio.create_task(careless()))
        is_inside.set()
        await outside
    assert [task.cancelled() for task in left] == [True, True]
    assert others[0].cancel()


async def test_the_listed_tasks_can_end_their_own_in_order():
    async def tidy():
        helper = asyncio.create_task(forever())
        try:
            await forever()
        except asyncio.CancelledError:
            await asyncio.sleep(0)
            return helper.cancel()

    async with task_scope() as tasks:
        tasks.append(asyncio.create_task(tidy()))
        await asyncio.sleep(0)
    assert tasks[0].result() is True


async def test_a_failure_comes_out_although_another_task_loses_a_cancellation():
    async def failing():
        await asyncio.sleep(0)
        raise LookupError

    async def deaf_once():
        with suppress(asyncio.CancelledError):
            await forever()
        await forever()

    with pytest.raises(LookupError):
        await first_of(failing(), deaf_once())
    assert asyncio.all_tasks() == {asyncio.current_task()}
