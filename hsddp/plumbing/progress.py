"""Progress bars, shown to a person and kept out of logs and stored notebooks."""

import os
import sys
from typing import Any

from tqdm import tqdm


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def live_notebook() -> bool | None:
    """Whether a person is running this notebook, rather than papermill or a test. None outside a notebook."""
    shell = sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    if not hasattr(shell, "kernel"):
        return None
    return bool(shell.kernel.get_parent().get("content", {}).get("allow_stdin"))  # type: ignore[union-attr]


def bar(total: int, unit: str, **options: Any) -> tqdm:
    live = live_notebook()
    hidden = None if live is None else not live  # given None, tqdm draws on a terminal only
    return tqdm(**{"total": total, "unit": f" {unit}", "delay": 1, "leave": False, "disable": hidden} | options)
