"""Sequential drug decisions in hypertension: Kim (2015), section 6.6, and what lies past it.

>>> model = hsddp.Model(age=70)
>>> exact = model.solve()
>>> run = hsddp.learn(model, cases=1_000_000, steps=2, seeds=100)
>>> hsddp.figures.convergence(run)

Research software, not clinical advice.
"""

import lazy_loader

# Each name in __init__.pyi is imported on first use, so that `hsddp --help` does not wait for Numba.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
