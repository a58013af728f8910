"""Make the shipped descriptions and selector again, for the shipped timings.

    python benchmarks/selector_data.py [FOLDER]

FOLDER holds the timed matrices as GROUP/NAME.mtx, in any format that perfatlas reads. Without it the
descriptions stay as they are, and only the selector is trained.
"""

import argparse
from pathlib import Path

from perfatlas.core.machine.host import cpu_model
from perfatlas.solver.models import gmres_selector as selector
from perfatlas.solver.selection import descriptions
from perfatlas.solver.selection.cases import shipped_cases
from perfatlas.solver.selection.judging.comparison import train_on
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.listing import list_sources
from perfatlas.solver.timing.timings import shipped_timings

CREDIT = "Matrices of the SuiteSparse Matrix Collection (Davis and Hu 2011), CC-BY 4.0"


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, nargs="?")
    folder = parser.parse_args().folder
    timings, config = shipped_timings(), SolverConfig()
    if folder:
        sources = {source.name: source for source in list_sources(SolverConfig(matrices=[folder]))}
        timed = timings.frame["matrix"].unique()
        if missing := sorted(set(timed) - set(sources)):
            parser.error(f"{folder} lacks {len(missing)} of the timed matrices, such as {missing[0]}")
        rows = [descriptions.describe(name, sources[name].load(), config.image_size) for name in timed]
        about = {"image_size": config.image_size, "cpu_model": cpu_model(), "credit": CREDIT}
        descriptions.DESCRIPTIONS.write(descriptions.SHIPPED, descriptions.description_frame(rows), **about)
    cases = shipped_cases()
    settings = {key: timings.frame[key].iloc[0].item() for key in ("restart", "rtol", "threads")}
    about = {"cpu_model": timings.cpu_model, "synthetic": False, "seed": config.seed, "credit": CREDIT}
    train_on(cases, config.seed).save(selector.SHIPPED, **settings, **about)
    print(f"Trained on the {len(cases.by_accuracy())} of {len(cases)} matrices that have an accurate answer")


if __name__ == "__main__":
    main()
