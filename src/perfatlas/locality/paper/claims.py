"""A statement of the paper, before ours is set beside it."""

from dataclasses import dataclass

from perfatlas.core.reporting.findings import Claim


@dataclass(frozen=True)
class Statement:
    source: str
    claim: str
    published: str

    def judged(self, ours: str, holds: bool, test: str, cause: str, data: str) -> Claim:
        """`test` says how `holds` was decided, and `cause` what can make it false."""
        reason = test if holds else f"{test} {cause}"
        return Claim(
            self.source, self.claim, self.published, ours, "reproduced" if holds else "differs", reason, data
        )

    def untestable(self, missing: str, data: str, ours: str = "") -> Claim:
        return Claim(self.source, self.claim, self.published, ours, "not testable", missing, data)

    def lacking(self, names: list[str], data: str) -> Claim:
        return self.untestable(f"Needs a whole profile of {', '.join(names)}.", data)
