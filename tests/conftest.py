"""Fixtures that all tests share."""

import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real data. Tests that take it are skipped unless `$LEXSTORE_DATA` names one."""
    if "LEXSTORE_DATA" not in os.environ:
        pytest.skip("set LEXSTORE_DATA to run the tests on real data")
    return Path(os.environ["LEXSTORE_DATA"]).resolve(strict=True)
