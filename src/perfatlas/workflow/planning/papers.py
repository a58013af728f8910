"""Works out the settings that a paper is reproduced with: the paper's own, or those of a variant."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

from perfatlas.core.study.plans import Plan
from perfatlas.core.study.settings import StudySettings
from perfatlas.workflow.config.variants import MACHINE_KEY, Variant
from perfatlas.workflow.studies import STUDIES

DATA_KEY = "paper_data"
# These choose what runs, or planning fills them in.
SWITCHES = ("enabled", DATA_KEY, MACHINE_KEY)

Planned = tuple[Variant, Plan]


@dataclass(frozen=True)
class Reproduction:
    """Says how a paper follows a variant."""

    settings: StudySettings
    """Whatever has no effect is at its default here, so that equal reproductions have equal settings."""
    ignored: Sequence[str]
    """The keys that the variant sets to no effect."""
    notes: Sequence[str]
    """Say why, and where the data is other than was asked for."""


def is_shipped(settings: StudySettings) -> bool:
    """Say whether the paper rests on shipped measurements, and so on none of the config's."""
    return getattr(settings, DATA_KEY, "measured" if settings.has_data else "shipped") == "shipped"


def _changed(settings: StudySettings) -> list[str]:
    defaults = type(settings)()
    return [key for key, value in settings if key not in SWITCHES and value != getattr(defaults, key)]


def _reset(settings: StudySettings, keys: Iterable[str]) -> StudySettings:
    defaults = type(settings)()
    return settings.model_copy(update={key: getattr(defaults, key) for key in keys})


def reproduction_of(variant: Variant) -> Reproduction:
    """Return the reproduction with a variant's own settings."""
    study, keys, settings = variant.study, STUDIES[variant.study].paper_keys, variant.settings
    changed, notes = _changed(settings), []
    for key, values in keys.measured.items():
        if is_shipped(settings) and getattr(settings, key) not in values:
            settings = settings.model_copy(update={DATA_KEY: "measured"})
            shipped = ", ".join(map(str, values))
            notes.append(f"The shipped data has no other {key} than {shipped}, so this rests on your own.")
    if unrelated := [key for key in changed if key in keys.unrelated]:
        notes.append(f"The paper's method has no use for {', '.join(unrelated)}.")
    if not is_shipped(settings):
        return Reproduction(_reset(settings, [*unrelated, "enabled"]), unrelated, notes)
    # A study without the key ships results, and not the measurements that a method could be applied to.
    followed = keys.method if hasattr(settings, DATA_KEY) else ()
    if of_data := [key for key in changed if key not in (*followed, *unrelated)]:
        remedy = f"Set {study}.{DATA_KEY} to measured" if followed else f"Give the {study} study data"
        notes.append(
            f"This rests on shipped data, which ignores {', '.join(of_data)}. {remedy} to use your own."
        )
    settings = _reset(settings, type(settings).model_fields.keys() - followed)
    return Reproduction(settings, [*unrelated, *of_data], notes)


def at_papers_settings(
    written: Sequence[Variant], plans: Sequence[Planned], plan_of: Callable[[Variant], Iterable[Planned]]
) -> Planned:
    """Return the variant whose measurements the paper itself rests on, with the paper's method put back.

    That is the first of those that depart from the method least. It is planned again, as it was `written`,
    only if its measurements cannot serve the paper's method.
    """
    keys = STUDIES[written[0].study].paper_keys

    def put_back(variant: Variant) -> Variant:
        return replace(variant, settings=_reset(variant.settings, keys.method))

    chosen = min(written, key=lambda each: len(set(_changed(each.settings)) & set(keys.method)))
    if not is_shipped(chosen.settings) and set(_changed(chosen.settings)) & set(keys.measured):
        return next(iter(plan_of(put_back(chosen))))
    return next((put_back(variant), plan) for variant, plan in plans if variant.name == chosen.name)
