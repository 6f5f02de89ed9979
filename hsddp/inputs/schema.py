"""Which rows `inputs.csv` has, what each means and is for, and which values are possible."""

from functools import partial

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

SHARE, MONEY = Number(0, 1), Number(0, 1e7)
_share, _money = partial(Number, 0, 1, False), partial(Number, 0, 1e7, False)
_ratio, _coefficient = partial(Number, 0.001, 100, False), partial(Number, -50, 50, False)

ROWS: dict[str, tuple[tuple[str, ...], Kind]] = {
    **{name: (ALONE, kind) for name, kind in SETTINGS.items() if name not in ("structure", "inputs")},
    "final_age": (ALONE, Number(31, 130, meaning="age at which follow-up ends")),
    "total_cholesterol": (ALONE, Number(50, 600, meaning="total cholesterol")),
    "hdl_cholesterol": (ALONE, Number(10, 200, meaning="HDL cholesterol")),
    "smoker": (ALONE, Number(0, 1, whole=True, meaning="smoker")),
    "sbp_goal": (("high risk", "otherwise"), Number(80, 250, meaning="SBP goal")),
    "high_risk": (ALONE, Number(0.001, 0.999, meaning="ten-year CVD risk that counts as high")),
    "drug_price": (CLASSES, _money("yearly price")),
    "check_up_cost": (ALONE, _money("cost of the yearly check-up")),
    "visit_cost": (ALONE, _money("cost of a visit")),
    "sbp_fall": (CLASSES, Number(0, 40, meaning="fall in SBP")),
    "trial_sbp": (ALONE, Number(125, 250, meaning="starting SBP in the trials")),
    **{f"effect_reached_quarter_{n}": (CLASSES, _share(f"share of the fall by quarter {n}")) for n in range(1, 5)},
    "response_cv": (ALONE, _share("variation in response between patients")),
    "largest_fall": (ALONE, Number(0, 0.9, meaning="largest relative fall in SBP")),
    "maintenance_sd": (ALONE, Number(0, 20, meaning="quarterly SD of SBP on a kept drug")),
    "adverse_effect": (CLASSES, _share("chance of an adverse effect")),
    "adverse_effect_disutility": (ALONE, _share("utility lost to an adverse effect")),
    "rr_coronary": (CLASSES, _ratio("relative risk of coronary events")),
    "rr_stroke": (CLASSES, _ratio("relative risk of stroke")),
    "rr_heart_failure": (CLASSES, _ratio("relative risk of heart failure")),
    "rr_diabetes": (CLASSES, _ratio("relative risk of diabetes")),
    "rr_per_10_mmhg": (RISK_GROUPS, Number(0.5, 1.5, meaning="relative risk per 10 mmHg lower")),
    "class_effect_coronary": (CLASSES, _ratio("relative coronary risk beyond SBP")),
    "class_effect_stroke": (CLASSES, _ratio("relative risk of stroke beyond SBP")),
    "class_effect_heart_failure": (CLASSES, _ratio("relative risk of heart failure beyond SBP")),
    "typical_sbp": (ALONE, Number(80, 250, meaning="the population's SBP")),
    "typical_total_cholesterol": (ALONE, Number(50, 600, meaning="the population's total cholesterol")),
    "typical_hdl_cholesterol": (ALONE, Number(10, 200, meaning="the population's HDL cholesterol")),
    "framingham_ln_age": (SEXES, _coefficient("Framingham coefficient of age")),
    "framingham_ln_total_cholesterol": (SEXES, _coefficient("Framingham coefficient of total cholesterol")),
    "framingham_ln_hdl": (SEXES, _coefficient("Framingham coefficient of HDL")),
    "framingham_smoker": (SEXES, _coefficient("Framingham coefficient of smoking")),
    "framingham_diabetes": (SEXES, _coefficient("Framingham coefficient of diabetes")),
    "framingham_mean": (SEXES, _coefficient("Framingham mean predictor")),
    "framingham_ln_sbp": (SEXES, Number(0.01, 10, meaning="Framingham coefficient of SBP")),
    "framingham_survival": (SEXES, Number(0.001, 0.999999, meaning="Framingham baseline survival")),
    "share_of_cvd": (EVENTS, _share("share of CVD events")),
    "fatal_share": (EVENTS, _share("share of events that are fatal")),
    "mortality_ratio": (CONDITIONS, _ratio("later mortality ratio")),
    "diabetes_incidence": (ALONE, _share("incidence of diabetes")),
    "utility_constant": (ALONE, Number(-2, 2, meaning="constant term of utility")),
    "utility_male": (ALONE, Number(-2, 2, meaning="men's term of utility")),
    "utility_age": (ALONE, Number(-2, 2, meaning="age term of utility")),
    "utility_age_squared": (ALONE, Number(-2, 2, meaning="age-squared term of utility")),
    "utility_multiplier_first_year": (EVENTS, _share("utility multiplier in the first year")),
    "utility_multiplier_later": (CONDITIONS, _share("utility multiplier in later years")),
    "cost_first_6_months": (EVENTS, _money("cost of the first 6 months")),
    "cost_later": (CONDITIONS, _money("yearly cost of care")),
    "scenario_cheapest_price": (CLASSES, _money("price of the cheapest product")),
    "scenario_dearest_price": (CLASSES, _money("price of the dearest product")),
}

# By how their names start: the rows that a structure does not use, and what does their work in it.
UNUSED = {
    "clinical": {
        "rr_coronary": "class_effect_coronary or rr_per_10_mmhg.coronary",
        "rr_stroke": "class_effect_stroke or rr_per_10_mmhg.stroke",
        "rr_heart_failure": "class_effect_heart_failure or rr_per_10_mmhg.heart_failure",
        "effect_reached_": "sbp_fall",
        "circulatory_share": "typical_sbp",
    },
    "thesis": {
        "rr_per_10_mmhg": "framingham_ln_sbp",
        "class_effect_coronary": "rr_coronary",
        "class_effect_stroke": "rr_stroke",
        "class_effect_heart_failure": "rr_heart_failure",
        "typical_": "circulatory_share in life-table.csv",
    },
}


def row_name(parameter: str, subject: str) -> str:
    return f"{parameter}.{subject}" if subject else parameter


def share_name(member: str, drug_class: str) -> str:
    return f"{member.lower()}_share_of_{drug_class}"


def allowed_rows(classes: dict[str, tuple[str, ...]]) -> dict[str, Kind]:
    """Every row that a folder with these classes and members may hold."""
    kinds: dict[str, Kind] = {}
    drugs = list(classes)
    for each, members in classes.items():
        drugs += members
        kinds |= {share_name(member, each): _share(f"share of {member} in class {each}") for member in members[:-1]}
    for parameter, (subjects, kind) in ROWS.items():
        kinds |= {row_name(parameter, subject): kind for subject in (drugs if subjects is CLASSES else subjects)}
    return kinds
