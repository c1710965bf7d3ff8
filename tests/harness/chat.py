"""A fixture for tests that notify."""

import secrets
from contextlib import ExitStack

import pytest

from harness.listener import Listener


@pytest.fixture
def new_chat():
    """Makes a Listener, and a Secret for its URL. Its `stage(name, when)` is a stage that notifies it."""
    with ExitStack() as listeners:

        def make(stack, secret=None):
            chat = listeners.enter_context(Listener())
            chat.secret = secret or f"chat-{secrets.token_hex(4)}"
            stack.create_secret(chat.secret, url=f"{chat.url}\n")

            def stage(name, when=None, notify=None, **more):
                action = {"urlSecretRef": {"name": chat.secret, "key": "url"}, **(notify or {})}
                return {"name": name, **({"when": when} if when else {}), "notify": action, **more}

            chat.stage = stage
            return chat

        yield make
