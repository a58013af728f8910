"""Checks on what is to be printed: LaTeX that compiles, and figures whose text can be read."""

import shutil
import subprocess
from itertools import combinations

import pytest
from matplotlib.text import Text

needs_latex = pytest.mark.skipif(
    not all(map(shutil.which, ("pdflatex", "pdftotext", "pdffonts"))), reason="needs pdflatex and poppler"
)
LEAST_POINTS = 6


def compiled(tables, folder):
    """Set the files `tables` on a page each, with booktabs alone, and return the PDF."""
    for index, table in enumerate(tables):
        shutil.copy(table, folder / f"table{index}.tex")
    body = "".join(rf"\input{{table{index}}}\newpage" for index in range(len(tables)))
    page = r"\documentclass{article}\usepackage{booktabs}\pdfpagewidth=200cm"
    (folder / "page.tex").write_text(rf"{page}\begin{{document}}{body}\end{{document}}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "-no-shell-escape", "page.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    return folder / "page.pdf"


def text_of(pdf):
    return subprocess.run(
        ["pdftotext", "-layout", pdf, "-"], capture_output=True, text=True, check=True
    ).stdout


def fonts_of(pdf):
    return subprocess.run(["pdffonts", pdf], capture_output=True, text=True, check=True).stdout


def illegible(figure):
    """List the text of a saved figure that is too small, cut off, or under other text."""
    drawn, draw = [], Text.draw
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Text, "draw", lambda text, renderer: (drawn.append(text), draw(text, renderer)))
        figure.draw_without_rendering()
    texts = [text for text in dict.fromkeys(drawn) if text.get_visible() and text.get_text().strip()]
    boxes = {text: text.get_window_extent().padded(-1.5) for text in texts if text.get_alpha() is None}
    found = [f"small: {text.get_text()}" for text in boxes if text.get_fontsize() < LEAST_POINTS]
    found += [
        f"cut: {text.get_text()}"
        for text, box in boxes.items()
        if not (figure.bbox.contains(*box.min) and figure.bbox.contains(*box.max))
    ]
    upright = [text for text in boxes if text.get_rotation() % 90 == 0]
    pairs = (pair for pair in combinations(upright, 2) if boxes[pair[0]].overlaps(boxes[pair[1]]))
    return found + [f"overlap: {one.get_text()} | {other.get_text()}" for one, other in pairs]
