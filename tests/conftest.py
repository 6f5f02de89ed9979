import pytest
from hypothesis import HealthCheck, settings

import hsddp

# The same examples on every run, and no clock: the first call of a kernel compiles it.
settings.register_profile(
    "hsddp", derandomize=True, deadline=None, max_examples=50, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("hsddp")


@pytest.fixture(scope="session")
def model():
    """The base case. It is shared, so a test that needs another calls `model.changed`."""
    return hsddp.Model()


@pytest.fixture(scope="session")
def thesis():
    """The same under the structure that replicates the thesis."""
    return hsddp.Model(structure="thesis")
