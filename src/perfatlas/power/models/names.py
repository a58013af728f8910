"""The models' names, as config, JSON and tables spell them and as readers see them."""

import re

from perfatlas.core.errors import InputError, suggestion

REGRESSORS = ("svr", "gaussian_process", "bayesian_ridge", "kernel_ridge", "gradient_boosting", "ridge_cv")
# The models that are sums of terms, and so can be stored and run on a board.
STORABLE = (
    "no_counters",
    "utilisation",
    "cycles",
    "paper_model_0",
    "paper_model_1",
    "paper",
    "physical",
    "recommended",
)

# The input without which a baseline is not validated.
NEEDED_INPUT = {"utilisation": "utilisation", "cycles": "TOT_CYC"}
# The models that choose their events where the number of counters is limited.
CHOOSING = ("physical", "recommended")
OWN_ESTIMATOR = r"^[^:]+:[\w.]+$|^\w+(\.\w+)+$"
"""MODULE:NAME or FILE.py:NAME; or a dotted name."""

TITLES = {
    "no_counters": "No counters (threads, frequency)",
    "utilisation": "Utilisation alone",
    "cycles": "Cycles alone",
    "paper_model_0": "Paper's model 0 (ratios)",
    "paper_model_1": "Paper's model 1 (+ frequency)",
    "paper": "Paper's model 2 (+ threads)",
    "physical": "Physical",
    "recommended": "Recommended",
    "svr": "SVR",
    "gaussian_process": "Gaussian process",
    "bayesian_ridge": "Bayesian ridge",
    "kernel_ridge": "Kernel ridge",
    "gradient_boosting": "Gradient boosting",
    "ridge_cv": "Ridge CV",
    "paper_equation_1": "Paper's Equation 1, as printed",
    "paper_table_1": "Paper's Table 1, as printed",
}


def check_regressor(name: str, also: str) -> str:
    if name not in (*REGRESSORS, also) and not re.search(OWN_ESTIMATOR, name):
        hint = suggestion(name, (*REGRESSORS, also))
        raise InputError(f"the regressor '{name}' is not known. {hint} Name your own as MODULE:NAME.")
    return name
