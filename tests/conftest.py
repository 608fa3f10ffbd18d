import os
from zlib import crc32

import numpy as np
import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("seeded")


def pytest_configure():
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # the test processes share the cores


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Give each of the two processes the same half of the tests in every run.

    Hypothesis draws on the constants of the modules that are loaded, so the order matters.
    """
    for item in items:
        item.add_marker(pytest.mark.xdist_group(str(crc32(item.nodeid.encode()) % 2)))


@pytest.fixture
def one_core(monkeypatch):
    """For bounds on memory, since each core holds a block of its own."""
    monkeypatch.setenv("OMP_NUM_THREADS", "1")


@pytest.fixture
def rng():
    return np.random.default_rng(0)
