"""Shows the shipped timings of real matrices: what it pays to choose a method."""

import pandas as pd

from perfatlas.core.reporting.findings import Section
from perfatlas.solver.selection.judging.outcomes import join_outcomes
from perfatlas.solver.selection.judging.scores import LONG, make_choices, score
from perfatlas.solver.study.analysis.corpus import CREDIT, shipped_corpus
from perfatlas.solver.study.section.choosing import show_profile, show_scores, what_choosing_saves
from perfatlas.solver.study.section.fastest import show_winners


class _Corpus:
    """Scores the choosers on the shipped timings."""

    def __init__(self) -> None:
        corpus = shipped_corpus()
        self.timings = corpus.timings
        self.outcomes = join_outcomes(corpus.timings, corpus.features)
        self.choices = pd.concat([corpus.choices, make_choices(self.outcomes, (), folds=2, seed=0)])
        self.scores = score(self.choices, seed=0)
        self.real = self.scores[self.scores["origin"] == "real"]

    def introduce(self, section: Section) -> None:
        counts = self.timings.groupby("synthetic")["matrix"].nunique()
        section.text(
            f"The {len(self.outcomes.candidates)} methods of perfatlas solve were timed on {counts[False]} "
            f"real matrices and {counts[True]} generated problems, on one core of an "
            f"{self.timings['cpu_model'].iloc[0]}. {CREDIT}."
        )
        show_scores(section, self.real, "shipped-scores")


def answer_from_shipped(section: Section) -> None:
    """Open the report of a config that names no matrices."""
    corpus = _Corpus()
    long = corpus.real.loc[corpus.real["size_class"] == LONG, "matrices"].max()
    section.answer(
        f"In shipped timings of {long} real matrices that take {LONG}, on which its rules were tuned, "
        f"{what_choosing_saves(corpus.real, LONG)}"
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
    show_winners(section, corpus.outcomes[~corpus.outcomes.known["synthetic"].to_numpy()], "shipped-winners")
    section.synthetic = True
    show_scores(section, corpus.scores[corpus.scores["origin"] == "generated"], "shipped-generated-scores")
