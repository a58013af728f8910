"""A statement of the paper, before ours is set beside it."""

from dataclasses import dataclass

from scipy.stats import binomtest

from perfatlas.core.reporting.findings import Claim, Verdict

OVER_SEEDS = "It must hold with most seeds: the 95% interval of that share must lie above a half."


def seeds_text(holding: int, seeds: int) -> str:
    low, high = binomtest(holding, seeds).proportion_ci(method="wilson")
    return f"{holding} of {seeds} seeds ({low:.0%} to {high:.0%})"


def verdict_over_seeds(holding: int, seeds: int) -> Verdict:
    low, high = binomtest(holding, seeds).proportion_ci(method="wilson")
    return "reproduced" if low > 0.5 else "differs" if high < 0.5 else "inconclusive"


@dataclass(frozen=True)
class PublishedClaim:
    source: str
    claim: str
    published: str

    def judged(self, ours: str, holds: bool, test: str, cause: str, data: str) -> Claim:
        """`test` says how `holds` was decided, and `cause` what can make it false."""
        return self.graded(ours, "reproduced" if holds else "differs", test, cause, data)

    def graded(self, ours: str, verdict: Verdict, test: str, cause: str, data: str) -> Claim:
        reason = test if verdict == "reproduced" else f"{test} {cause}"
        return Claim(self.source, self.claim, self.published, ours, verdict, reason, data)

    def untestable(self, missing: str, data: str, ours: str = "") -> Claim:
        return Claim(self.source, self.claim, self.published, ours, "not testable", missing, data)

    def lacking(self, names: list[str], data: str) -> Claim:
        return self.untestable(f"Needs a whole profile of {', '.join(names)}.", data)
