"""Spares the tests most of Python's garbage collections, which would go through all the imports again and again."""

import gc

import pytest

ALLOCATIONS_PER_COLLECTION = 50_000

gc.set_threshold(ALLOCATIONS_PER_COLLECTION)


@pytest.hookimpl(trylast=True)
def pytest_collection_finish():
    gc.freeze()
