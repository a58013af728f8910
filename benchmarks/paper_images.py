"""Make the shipped images of other sizes than the solver paper's again.

    python benchmarks/paper_images.py FOLDER

FOLDER holds the timed matrices as GROUP/NAME.mtx, in any format that perfatlas reads.
"""

import argparse
from pathlib import Path

import pandas as pd

from perfatlas.solver.krylov.operands import checked_matrix
from perfatlas.solver.paper import STAND_IN
from perfatlas.solver.paper.image_sizes import IMAGE_COLUMNS, OTHER_IMAGES, OTHER_IMAGES_FILE
from perfatlas.solver.selection.cases import shipped_cases
from perfatlas.solver.selection.descriptions import DESCRIPTIONS, SHIPPED
from perfatlas.solver.selection.images import block_image, resized_image
from perfatlas.solver.study.config import SolverConfig
from perfatlas.solver.study.inputs.listing import list_sources
from perfatlas.workflow.studies import STUDIES


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    sources = {
        source.name: source for source in list_sources(SolverConfig(matrices=[parser.parse_args().folder]))
    }
    cases, (_, about) = shipped_cases(), DESCRIPTIONS.read(SHIPPED)
    sizes = [
        size for size in STUDIES["solver"].paper_keys.measured["image_size"] if size != about["image_size"]
    ]
    rows = []
    for name in sorted({*cases.names[cases.solvable], STAND_IN}):
        A = checked_matrix(sources[name].load())
        rows += [
            (name, size, resized_image(A, size).tobytes(), block_image(A, size).tobytes()) for size in sizes
        ]
    images = pd.DataFrame(rows, columns=["matrix", *IMAGE_COLUMNS])
    OTHER_IMAGES.write(OTHER_IMAGES_FILE, images, credit=about["credit"])


if __name__ == "__main__":
    main()
