"""One function for each figure. Each gives a `Chart`, which displays in a notebook and saves as PNG, PDF and CSV."""

from hsddp.figures.chart import Chart, configure
from hsddp.figures.decision import cohort, control, ranking, sequences
from hsddp.figures.economics import evppi, openings, tornado
from hsddp.figures.learning import (
    ablation,
    convergence,
    first_lines,
    q_tables,
    race,
    regret_by_cases,
    regret_by_run,
    schedules,
)
from hsddp.figures.readings import readings
from hsddp.figures.sweep import sweep_summary
from hsddp.figures.trees import policy_tree, sequence_tree, state_space
from hsddp.figures.uncertainty import acceptability, evpi, frontier, plane
from hsddp.figures.validation import optimum_by_sbp, trials
