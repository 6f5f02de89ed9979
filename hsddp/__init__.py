"""Sequential drug decisions in hypertension: Kim (2015), section 6.6, and what lies past it.

>>> model = hsddp.Model(age=70)
>>> exact = model.solve()
>>> run = hsddp.learn(model, cases=1_000_000, steps=2, seeds=100)
>>> hsddp.figures.convergence(run)

Research software, not clinical advice.
"""

from importlib import import_module
from typing import Any

# Loaded on first use, so that `hsddp --help` does not wait for Numba.
_HOMES = {
    "InputError": "parameters",
    "RunError": "parameters",
    "copy_inputs": "inputs",
    "Model": "model",
    "State": "model",
    "EvModelDC": "model",
    "learn": "learning",
    "trace": "tracing",
    "psa": "uncertainty",
    "Study": "study",
    "reproduce": "reproduction",
    "sweep": "sweeping",
}
_MODULES = [
    "ablation",
    "economics",
    "explorer",
    "figures",
    "kernel",
    "learning",
    "parameters",
    "reported",
    "scorecard",
    "search",
    "validation",
]
__all__ = [*_HOMES, *_MODULES]


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return import_module(f"hsddp.{name}")
    if name in _HOMES:
        return getattr(import_module(f"hsddp.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'hsddp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
