"""One table of timings and one of features, from all that a config measured, imported or names."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import pandas as pd

from perfatlas.core.errors import InputError
from perfatlas.core.study.plans import Plan
from perfatlas.solver.matrices.names import matrix_stem
from perfatlas.solver.matrices.sources import MatrixSource
from perfatlas.solver.selection.feature_sets import FEATURE_ROWS, YOUR_COST, YOURS
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.chosen import chosen_candidates
from perfatlas.solver.study.inputs.imported import imported_descriptions, imported_timings
from perfatlas.solver.study.inputs.listing import is_excluded
from perfatlas.solver.study.inputs.timings import made_by, read_stored
from perfatlas.solver.study.plan import feature_sets
from perfatlas.solver.timing.candidates.schedule import CONVERGED, MAX_FORWARD_ERROR, Measured
from perfatlas.solver.timing.candidates.table import CANDIDATE_TIMINGS, tidied, tidy_frame, tidy_row
from perfatlas.solver.timing.foreign import lighthouse, tidy
from perfatlas.solver.timing.kinds import OUR_FEATURES
from perfatlas.solver.timing.timings import Timings, listed, of_one_cpu

# Matrices are known by these names too: without their group, and by the name of their file.
Aliases = Mapping[str, str]


def _aliases(names: Sequence[str]) -> Aliases:
    short = {name: name.rpartition("/")[2] for name in names}
    counts = Counter(short.values())
    return {alias: name for name, alias in short.items() if counts[alias] == 1} | {
        name: name for name in names
    }


def _renamed(name: str, aliases: Aliases) -> str:
    stem = matrix_stem(name) or name
    return (
        aliases.get(name)
        or aliases.get(stem)
        or (aliases.get(Path(stem).name, name) if stem != name else name)
    )


def _has_lighthouse(plan: Plan) -> bool:
    return bool(plan.completed("retrieve_timings"))


def _foreign_timings(config: SolverConfig, plan: Plan) -> Iterator[tuple[str, Measured]]:
    for path in config.timings:
        yield from tidy.read_timings(path)
    if _has_lighthouse(plan):
        yield from lighthouse.read_timings(lighthouse.fetch(config.server, lighthouse.TIMINGS))


def _foreign_frame(
    config: SolverConfig, plan: Plan, names: Sequence[str], generated: set[str]
) -> pd.DataFrame:
    """An answer whose error the table does not give is taken at its word."""
    aliases, rows = _aliases(names), []
    for given, measured in _foreign_timings(config, plan):
        accurate = measured.status == CONVERGED and not measured.forward_error > MAX_FORWARD_ERROR
        name = _renamed(given, aliases)
        rows.append(tidy_row(name, measured, accurate=accurate, synthetic=name in generated, cpu_model=""))
    frame = tidy_frame(rows)
    return frame[
        ~frame["matrix"].isin([name for name in frame["matrix"].unique() if is_excluded(name, config)])
    ]


def gather_timings(
    config: SolverConfig, plan: Plan, sources: Sequence[MatrixSource], paper: Timings
) -> Timings:
    """Every candidate's timings, as the tidy table. `paper` holds those of the paper's 24."""
    codes = chosen_candidates(config).others
    here = [CANDIDATE_TIMINGS.read(path)[0] for path in made_by(plan, "time_matrix", "codes")]
    timed_here = {name for frame in here for name in frame["matrix"]}
    imported = [
        each for name, each in imported_timings(config, sources, codes).items() if name not in timed_here
    ]
    others = (
        frame[frame["candidate"].isin(codes)] for frame in (*here, *read_stored(CANDIDATE_TIMINGS, imported))
    )
    ours = of_one_cpu(pd.concat([tidied(paper.frame), *others]))
    names = sorted({*ours.frame["matrix"], *(source.name for source in sources)})
    foreign = _foreign_frame(config, plan, names, {source.name for source in sources if source.synthetic})
    frame = pd.concat([ours.frame, foreign]).sort_values("matrix", kind="stable", ignore_index=True)
    if len(twice := frame[frame.duplicated(["matrix", "candidate"])]):
        raise InputError(
            f"solver.timings: {twice['candidate'].iloc[0]} on {twice['matrix'].iloc[0]} comes from two "
            "places. Give one of the two candidates another name."
        )
    notes = list(dict.fromkeys([*paper.notes, *ours.notes]))
    if len(foreign) and len(config.timings) + len(config.datasets) + bool(len(ours.frame)) > 1:
        notes.append("Timings from several sources are compared here as if one machine had made them all.")
    if _has_lighthouse(plan):
        notes.append(f"This uses {lighthouse.CREDIT}. They judge convergence by the preconditioned residual.")
    elif config.datasets:
        notes.append("Lighthouse's timings could not be downloaded. Run again with --retry-failed.")
    return Timings(frame, ours.cpu_model, tuple(notes))


def _measured_features(
    config: SolverConfig, plan: Plan, sources: Sequence[MatrixSource]
) -> dict[str, pd.DataFrame]:
    chosen = chosen_candidates(config)
    timed = imported_timings(config, sources) if chosen.paper else {}
    timed |= imported_timings(config, sources, chosen.others)
    here = [FEATURE_ROWS.read(path) for path in made_by(plan, "describe_matrix", "feature_set")]
    found = {}
    for name in feature_sets(config, chosen):
        frames = [frame for frame, about in here if about["feature_set"] == name and len(frame)]
        frames += read_stored(FEATURE_ROWS, imported_descriptions(config, sources, timed, name).values())
        if frames:
            found[name] = pd.concat(frames).set_index("matrix")
    return found


def _foreign_features(config: SolverConfig, plan: Plan, names: Sequence[str]) -> Iterator[pd.DataFrame]:
    tables = {str(path): tidy.read_features(path) for path in config.feature_tables}
    if _has_lighthouse(plan):
        archive = lighthouse.fetch(config.server, lighthouse.FEATURES)
        tables["lighthouse"] = pd.DataFrame(lighthouse.read_features(archive))
    aliases = _aliases(names)
    for origin, frame in tables.items():
        renamed = frame.set_index("matrix").rename(lambda name: _renamed(name, aliases))
        if names and not renamed.index.isin(names).any():
            raise InputError(
                f"{origin}: none of its matrices is among the timed ones, such as {listed(names)}."
            )
        yield renamed.rename(columns={"feature_seconds": "seconds"}).add_prefix(YOURS)


def gather_features(
    config: SolverConfig,
    plan: Plan,
    sources: Sequence[MatrixSource],
    names: Sequence[str],
    described: pd.DataFrame,
) -> pd.DataFrame:
    """A row for each of `names`. Our features are those of `solve` if measured, and else `described`."""
    measured = _measured_features(config, plan, sources)
    ours = measured.pop(OUR_FEATURES, described.set_index("matrix"))
    yours = [*measured.values(), *_foreign_features(config, plan, names)]
    features = (ours if len(ours) else pd.DataFrame()).reindex(pd.Index(names, name="matrix", dtype=str))
    if yours:
        # Tables may share columns, each for matrices of its own.
        joined = pd.concat(yours).groupby(level=0)
        features = features.join(joined.first().drop(columns=YOUR_COST, errors="ignore"))
        if all(YOUR_COST in frame for frame in yours):
            features[YOUR_COST] = joined[YOUR_COST].sum()
    return features.reset_index()
