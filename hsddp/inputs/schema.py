"""Which rows `inputs.csv` has, what each is for, and which values are possible."""

from hsddp.inputs.settings import SETTINGS
from hsddp.plumbing.kinds import Kind, Number

MOST_CLASSES = 5
SEXES = ("male", "female")
EVENTS = ("unstable angina", "MI", "stroke", "heart failure")
CONDITIONS = (*EVENTS, "diabetes")
RISK_GROUPS = ("coronary", "stroke", "heart failure")
GROUP_OF_EVENT = (0, 0, 1, 2)
CLASSES = ("each class",)
ALONE = ("",)

SHARE, MONEY, RATIO, SBP = Number(0, 1), Number(0, 1e7), Number(0.001, 100), Number(80, 250)
COEFFICIENT = Number(-50, 50)

ROWS: dict[str, tuple[tuple[str, ...], Kind]] = {
    **{name: (ALONE, kind) for name, kind in SETTINGS.items() if name not in ("structure", "inputs")},
    "final_age": (ALONE, Number(31, 130)),
    "total_cholesterol": (ALONE, Number(50, 600)),
    "hdl_cholesterol": (ALONE, Number(10, 200)),
    "smoker": (ALONE, Number(0, 1, whole=True)),
    "sbp_goal": (("high risk", "otherwise"), SBP),
    "high_risk": (ALONE, Number(0.001, 0.999)),
    "drug_price": (CLASSES, MONEY),
    "check_up_cost": (ALONE, MONEY),
    "visit_cost": (ALONE, MONEY),
    "sbp_fall": (CLASSES, Number(0, 40)),
    "trial_sbp": (ALONE, Number(125, 250)),
    **{f"effect_reached_quarter_{quarter}": (CLASSES, SHARE) for quarter in range(1, 5)},
    "response_cv": (ALONE, Number(0, 1)),
    "largest_fall": (ALONE, Number(0, 0.9)),
    "maintenance_sd": (ALONE, Number(0, 20)),
    "adverse_effect": (CLASSES, SHARE),
    "adverse_effect_disutility": (ALONE, SHARE),
    **{f"rr_{name}": (CLASSES, RATIO) for name in ("coronary", "stroke", "heart_failure", "diabetes")},
    "rr_per_10_mmhg": (RISK_GROUPS, Number(0.5, 1.5)),
    **{f"class_effect_{name}": (CLASSES, RATIO) for name in ("coronary", "stroke", "heart_failure")},
    "typical_sbp": (ALONE, SBP),
    "typical_total_cholesterol": (ALONE, Number(50, 600)),
    "typical_hdl_cholesterol": (ALONE, Number(10, 200)),
    **{f"framingham_{term}": (SEXES, COEFFICIENT) for term in ("ln_age", "ln_total_cholesterol", "ln_hdl")},
    **{f"framingham_{term}": (SEXES, COEFFICIENT) for term in ("smoker", "diabetes", "mean")},
    "framingham_ln_sbp": (SEXES, Number(0.01, 10)),
    "framingham_survival": (SEXES, Number(0.001, 0.999999)),
    "share_of_cvd": (EVENTS, SHARE),
    "fatal_share": (EVENTS, SHARE),
    "mortality_ratio": (CONDITIONS, RATIO),
    "diabetes_incidence": (ALONE, SHARE),
    **{f"utility_{term}": (ALONE, Number(-2, 2)) for term in ("constant", "male", "age", "age_squared")},
    "utility_multiplier_first_year": (EVENTS, SHARE),
    "utility_multiplier_later": (CONDITIONS, SHARE),
    "cost_first_6_months": (EVENTS, MONEY),
    "cost_later": (CONDITIONS, MONEY),
    "scenario_cheapest_price": (CLASSES, MONEY),
    "scenario_dearest_price": (CLASSES, MONEY),
}


def row_name(parameter: str, subject: str) -> str:
    return f"{parameter}.{subject}" if subject else parameter


def share_name(member: str, drug_class: str) -> str:
    return f"{member.lower()}_share_of_{drug_class}"


def allowed_rows(classes: dict[str, tuple[str, ...]]) -> dict[str, Kind]:
    """Every row that a folder with these classes and members may hold."""
    drugs = [name for each, members in classes.items() for name in (each, *members)]
    shares = {share_name(member, each): SHARE for each, members in classes.items() for member in members[:-1]}
    return shares | {
        row_name(parameter, subject): kind
        for parameter, (subjects, kind) in ROWS.items()
        for subject in (drugs if subjects is CLASSES else subjects)
    }
