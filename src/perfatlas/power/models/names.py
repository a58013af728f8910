"""The models' names, as config, JSON and tables spell them and as readers see them."""

from typing import Literal, get_args

RegressorName = Literal[
    "svr", "gaussian_process", "bayesian_ridge", "kernel_ridge", "gradient_boosting", "ridge_cv"
]
REGRESSORS: tuple[str, ...] = get_args(RegressorName)
# The models that are sums of terms, and so can be stored and run on a board.
STORABLE = ("no_counters", "paper_model_0", "paper_model_1", "paper", "physical", "recommended")

TITLES = {
    "no_counters": "No counters (threads, frequency)",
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
