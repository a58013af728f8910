"""The known values of the solver study's methods, by version. test_solver.py says how each is found."""

from pytest import approx


def near(values):
    return approx(values, rel=1e-6)


def steps(count):
    """Allow for the iteration or two by which rounding differs between processors."""
    return approx(count, abs=1, rel=0.03)


# Imprints of the matrices that the files were written from.
GRID = near([196, 233.63412, 67.266238])
READING = {
    1: {
        "Matrix Market": GRID,
        "its array form": GRID,
        "an archive": GRID,
        "MATLAB": GRID,
        "NumPy": GRID,
        "PETSc": GRID,
        "triplets": GRID,
        "one triangle": near([196, 231.78489, 62.443437]),
        "a skew triangle": near([196, 58.674308, 9.6456026]),
        "a pattern": near([196, 30.397368, 4.5952068]),
        "Harwell-Boeing": [1.5, 0, -2e-100, 0, 3, 0, -4e10, 0, 5],
    }
}

# Imprints as recorded from the generators, and for a problem also a weighted sum of its right-hand side.
GENERATING = {
    1: {
        "reservoir": near([343, 239.76124, 51.367842]),
        "convection": near([225, 23.993246, 2.0658204]),
        "anisotropy": near([210, 26.809228, 2.7046686]),
        "elasticity": near([364, 422.19613, -80.579075]),
        "acoustics": near([289, 74.240196, -6.5975464]),
        "circuit": near([586, 931.91374, -246.23047]),
        "pagerank": near([328, 18.540187, -27.832027]),
        "economy": near([301, 123.5894, 47.766608]),
        "kinetics": near([512, 72394.166, -11369.3]),
        "darcy": near([126, 19.872894, 7.8373273]),
    }
}
BUILDING = {
    1: {
        "stencil2d": near([289, 75.577775, -7.0672422, 577.9759]),
        "stencil3d": near([343, 118.79394, 10.415218, 686.4308]),
        "poisson2d": near([209, 85.019847, 6.8077129, 2.8142692]),
        "poisson3d": near([90, 15.04, 8.9897249, 2.0256007]),
        "jumps2d": near([289, 454612.37, -53993.13, 1.939412]),
        "jumps3d": near([245, 548.96326, 13.63877, 1.800267]),
        "anisotropy2d": near([240, 34.75732, 2.8090579, 1.7697515]),
        "heat3d": near([294, 2.5906722, -0.64637149, 0.1252704]),
        "elasticity2d": near([280, 67.651098, -0.91872268, -6.3285957]),
        "elasticity3d": near([270, 22.834126, -1.7569051, -6.2288675]),
        "plate2d": near([189, 2620.7682, -331.51634, 2.6575354]),
        "convection2d": near([240, 1.8050974, -0.02960877, 1.7701206]),
        "convection3d": near([100, 0.38474535, 0.43977165, 1.1046355]),
        "stokes2d": near([161, 68.806725, 11.936782, 1.5239921]),
        "darcy2d": near([259, 43.589878, -16.859143, 2.0063926]),
        "control2d": near([200, 122.35285, -18.876853, 0.41201155]),
        "helmholtz2d": near([240, 70.001551, 19.270149, 0.062840356]),
        "helmholtz3d": near([100, 10.924221, -0.91136126, 0.0085837723]),
        "maxwell2d": near([225, 8970.8738, 3257.6254, 0.014618217]),
        "neighbours": near([300, 96.763843, 2.6096005, -2.7260419]),
        "power_grid": near([300, 509.01387, 68.333686, 45.299238]),
        "social": near([300, 226.69646, -140.8631, -28.434324]),
        "pagerank": near([300, 19.053849, -68.921231, 1.9986534]),
    }
}

# Iterations for each kernel, which a dense textbook GMRES confirms, and verdicts by preconditioner.
TIMING = {
    2: {
        "none": approx([114] * 4, abs=1),
        "jacobi": approx([80] * 4, abs=1),
        "ssor": approx([20] * 4, abs=1),
        "dilu": approx([17] * 4, abs=1),
        "ilu0": approx([17] * 4, abs=1),
        "ilut": approx([8] * 4, abs=1),
        "a grid": ["converged"] * 5,
        "a grid, in one cycle": ["restart_limit"] * 5,
        "a shift": ["stagnated", *["setup_failed"] * 4],
        "a shift, stopped early": ["stopped", *["setup_failed"] * 4],
        "log residual": approx(-8.04, abs=0.1),
        "log error": approx(-7.35, abs=0.1),
        "an inconsistent system converges": False,
        "seconds, set-up, spread and repeats": near([0.5 + 2, 0.5, (7 - 1) / 2.5, 3]),
        "timed share": approx(1, abs=0.3),
    }
}
# On the definite matrix, and on the other.
CANDIDATE_TIMING = {
    1: {
        "cholmod": ["accurate", "not_applicable"],
        "ldl": ["accurate", "not_applicable"],
        "umfpack": ["accurate", "accurate"],
        "lu": ["accurate", "accurate"],
        "symmetric_lu": ["accurate", "accurate"],
        "scaled_lu": ["accurate", "accurate"],
        "regularised_lu": ["accurate", "accurate"],
        "cg+jacobi": [steps(39), "not_applicable"],
        "cg+ssor": [steps(19), "not_applicable"],
        "cg+ic0": [steps(17), "not_applicable"],
        "bicgstab+jacobi": [steps(30), steps(28)],
        "bicgstab+ilu0": [steps(11), steps(9)],
        "bicgstab+ilut": [steps(6), steps(5)],
        "gmres+none": [steps(198), steps(114)],
        "gmres+jacobi": [steps(96), steps(80)],
        "gmres+ssor": [steps(24), steps(20)],
        "gmres+dilu": [steps(20), steps(17)],
        "gmres+ilu0": [steps(20), steps(17)],
        "gmres+ilut": [steps(9), steps(8)],
        "gmres100+ilu0": [steps(17), steps(15)],
        "gmres100+ilut": [steps(9), steps(8)],
        "gmres+ilutp": ["accurate", "accurate"],
        "cg+amg": ["accurate", "not_applicable"],
        "cg+aggregation": ["accurate", "not_applicable"],
        "gmres+amg": ["accurate", "accurate"],
    }
}
CANDIDATE_TIMING[2] = CANDIDATE_TIMING[1] | {
    "ldl_single": ["accurate", "not_applicable"],
    "frontal_lu": ["accurate", "accurate"],
    "frontal_lu_single": ["accurate", "accurate"],
    "pardiso_cholesky": ["accurate", "not_applicable"],
    "pardiso_ldl": ["accurate", "not_applicable"],
    "pardiso_lu": ["accurate", "accurate"],
    "klu": ["accurate", "accurate"],
    "cg+amg": [steps(7), "not_applicable"],
    "cg+aggregation": [steps(10), "not_applicable"],
    "gmres+amg": [steps(7), steps(7)],
    "gmres+aggregation": [steps(10), steps(8)],
    "solve": ["accurate", "accurate"],
}

# These are recorded from the methods themselves. A probe's values are in the order of PROBE_VALUES.
DESCRIBING = {
    2: {
        "log_rows": near(2.2922561),
        "log_entries": near(2.9947569),
        "log_row_length": near(0.70250087),
        "log_longest_row": near(1.1363482),
        "row_length_spread": near(0.91412396),
        "log_row_width": near(1.4479487),
        "zero_diagonal_share": near(0.0051020408),
        "mixed_diagonal_share": near(0.0051020408),
        "dominant_share": near(0.91836735),
        "mean_dominance": near(0.51579299),
        "least_dominance": -12,
        "opposing_share": near(0.98618526),
        "cancellation": near(-1.1064474),
        "row_scale_decades": near(0.92179142),
        "row_scale_spread": near(0.25725327),
        "asymmetry": near(0.11406083),
        "none": approx([1, 0, 10, 0, -0.305, -0.612, -0.798, -0.981, -1.059, -1.059, -0.414], abs=0.002),
        "jacobi": approx([1, 0, 10, 0, -0.346, -0.623, -0.79, -0.917, -0.986, -0.986, -0.476], abs=0.002),
        "ssor": approx([1, 0, 10, 0, -0.601, -1.044, -1.323, -2.518, -3.769, -3.769, -0.959], abs=0.002),
        "dilu": approx([1, 0, 10, 0, -0.701, -1.19, -1.737, -3.469, -5.039, -5.039, -1.703], abs=0.002),
        "ilu0": approx([1, 0, 10, 0.295, -0.701, -1.19, -1.737, -3.469, -5.039, -5.039, -1.703], abs=0.002),
        "ilut": approx([1, 1, 8, 0.967, -1.265, -2.874, -5.175, -9.164, -9.164, -9.164, -5.196], abs=0.002),
        "image 1": approx([3649, 1255], rel=1e-3),
        "image 2": approx([17149, 49667, 27378, 4862, 14533, 7979], rel=1e-3),
        "usable with a zero on the diagonal": [1, 0, 0, 0, 0, 1],
        "blocks of the pattern": 988,
    }
}
DESCRIBING[3] = {name: value for name, value in DESCRIBING[2].items() if name != "cancellation"} | {
    "log_cancellation": near(-1.1064474),
    "least_dominance": -13,
    "opposing_share": near(0.99145371),
    "symmetric": 0,
    "definite": 0,
    "pattern_symmetry": near(0.91803279),
    "log_depth": near(0.50151147),
    "log_separator": near(1.9542425),
    "log_factor_work": near(3.40489),
    "a symmetric grid": [1, 1, 1],
    "image 3": approx([18002, 1539, 6143, 27378, 6013, 9.125, 2081, 7979], rel=1e-3),
    "image 4": approx([2486, 1575, 2574, 714.0, 389.2, 700.8], rel=1e-3),
}
