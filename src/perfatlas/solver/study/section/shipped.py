"""Show the shipped timings of real matrices: what it pays to choose a method."""

import pandas as pd

from perfatlas.core.reporting.findings import Section
from perfatlas.solver.selection.judging.judge import choices_table
from perfatlas.solver.selection.judging.outcomes import join_outcomes
from perfatlas.solver.selection.judging.scores import LONG, score
from perfatlas.solver.selection.shipped import CREDIT, shipped_table
from perfatlas.solver.study.section.choosing import show_profile, show_scores, what_choosing_saves
from perfatlas.solver.study.section.fastest import show_winners


class _Corpus:
    """Scores the selectors on the shipped timings."""

    def __init__(self) -> None:
        self.timings = shipped_table("corpus")
        self.outcomes = join_outcomes(self.timings, pd.DataFrame(columns=["matrix"]), "accurate")
        self.choices = pd.concat([shipped_table("choices"), choices_table(self.outcomes, ())])
        self.scores = score(self.choices, seed=0)
        self.real = self.scores[self.scores["origin"] == "real"]

    def introduce(self, section: Section) -> None:
        counts = self.timings.groupby("synthetic")["matrix"].nunique()
        section.text(
            f"perfatlas solve and its {len(self.outcomes.candidates)} methods were timed on {counts[False]} "
            f"real matrices and {counts[True]} generated problems, on one core of an "
            f"{self.timings['cpu_model'].iloc[0]}. {CREDIT}. The rules of solve were tuned on some of them."
        )
        show_scores(section, self.real, "shipped-scores")


def answer_from_shipped(section: Section) -> None:
    """Open the report of a config that names no matrices."""
    corpus = _Corpus()
    long = corpus.real.loc[corpus.real["size_class"] == LONG, "matrices"].max()
    section.answer(
        f"In shipped timings of {long} real matrices that take {LONG}, on some of which its rules were "
        f"tuned, {what_choosing_saves(corpus.real, LONG)}"
    )
    section.heading("Shipped results: what it pays to choose")
    corpus.introduce(section)
    section.heading("A demonstration on synthetic matrices")
    section.text(
        "The rest was measured by this run. To study your own matrices, list them under solver.matrices."
    )


def describe_shipped(section: Section) -> None:
    """Show all of the shipped results, for the papers' page."""
    corpus = _Corpus()
    corpus.introduce(section)
    show_profile(section, corpus.choices[~corpus.choices["synthetic"]], corpus.real, "shipped-profile")
    show_winners(
        section, corpus.outcomes[~corpus.outcomes.known["synthetic"].to_numpy(bool)], "shipped-winners"
    )
    section.synthetic = True
    show_scores(section, corpus.scores[corpus.scores["origin"] == "generated"], "shipped-generated-scores")
