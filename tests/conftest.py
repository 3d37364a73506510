"""Seeds. Every test holds for any seed: set GQSIM_TEST_SEED to try another."""

import os
import zlib

import numpy as np
import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    max_examples=40,
    deadline=None,
    database=None,
    derandomize="GQSIM_TEST_SEED" not in os.environ,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")


def pytest_configure():
    """The tests already keep every core busy, so the processes that run them get one thread for linear algebra."""
    os.environ.setdefault("OMP_NUM_THREADS", "1")


@pytest.fixture
def seed(request):
    return zlib.crc32(f"{request.node.nodeid} {os.environ.get('GQSIM_TEST_SEED', 0)}".encode())


@pytest.fixture
def rng(seed):
    return np.random.default_rng(seed)
