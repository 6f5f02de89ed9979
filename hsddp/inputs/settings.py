"""The settings that every command and notebook takes, with their meanings and ranges."""

from hsddp.plumbing.kinds import Choice, Folder, Kind, Number

SETTINGS: dict[str, Kind] = {
    "age": Number(30, 90, meaning="age at diagnosis, years"),
    "sex": Choice(("male", "female"), "sex of the cohort"),
    "sbp_mean": Number(120, 220, meaning="mean starting SBP, mmHg"),
    "sbp_sd": Number(2, 40, meaning="SD of starting SBP, mmHg"),
    "wtp": Number(0, 1e9, meaning="willingness to pay, GBP per QALY"),
    "discount_rate": Number(0, 0.2, meaning="economic discount rate per year, such as 0.035"),
    "periods": Number(1, 5, True, "three-month switching periods"),
    "structure": Choice(("thesis", "clinical"), "the model's structure, by default clinical"),
    "inputs": Folder("folder of inputs, as made by hsddp inputs"),
}
DRAWS = Number(1, 1e7, True, "draws of the probabilistic analysis")
