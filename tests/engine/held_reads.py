"""Reads from Launchpad that hang for as long as a test likes."""

import asyncio


def hold_reads(rig, monkeypatch, is_chosen=lambda arguments: True):
    """From now on the chosen reads wait for the event that this returns."""
    released, get = asyncio.Event(), rig.client.get

    async def held(token, lane, path, arguments, *more):
        if is_chosen(arguments):
            await released.wait()
        return await get(token, lane, path, arguments, *more)

    monkeypatch.setattr(rig.client, "get", held)
    return released
