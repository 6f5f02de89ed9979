"""A pytest plugin. The cells of a notebook need one kernel, so they are not shared out among cores."""

import pytest


@pytest.hookimpl(tryfirst=True)
def pytest_xdist_auto_num_workers(config):
    return 0 if config.option.nbval or config.option.nbval_lax else None
