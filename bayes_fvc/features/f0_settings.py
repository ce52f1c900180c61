"""How F0 is tracked and summarised, and the named presets."""

from dataclasses import dataclass
from typing import Any, Self

from bayes_fvc.errors import RefusalError
from bayes_fvc.features.settings import ExtractionSettings, check_range

_TRACKER_SETTINGS = ("floor", "ceiling", "fit_ceiling", "voicing_threshold", "cut_silences")

# Version 2 tracks audio differently, and heeds a listing's voicing column. Other pitch files give
# the same numbers in both versions, so their tables keep the first label and stay comparable.
V1 = "f0 v1"


@dataclass(frozen=True)
class F0Settings(ExtractionSettings):
    """The defaults suit men, women and short calls. Frequencies are in hertz."""

    label = "f0 v2"

    # True for pitch files, whose tracker and its settings are not known.
    tracked_elsewhere: bool = False
    # Below 50 Hz mains, so that hum is tracked as what it is and can be removed.
    floor: float = 45.0
    ceiling: float = 600.0
    # A ceiling that suits high voices lets noise pass for F0 far above a low one.
    fit_ceiling: bool = True
    voicing_threshold: float = 0.3
    cut_silences: bool = False
    remove_hum: bool = True
    split_creak: bool = True
    replicate_seconds: float = 10.0
    min_seconds: float = 5.0

    def __post_init__(self) -> None:
        check_range("--floor", self.floor, 20, 500)
        check_range("--ceiling", self.ceiling, 1.5 * self.floor, 2000)
        check_range("--voicing-threshold", self.voicing_threshold, 0.01, 0.99)
        check_range("--replicate-seconds", self.replicate_seconds, 0.5, 1e6)
        check_range("--min-seconds", self.min_seconds, 0.25, self.replicate_seconds)

    def in_force(self) -> dict[str, Any]:
        unused = _TRACKER_SETTINGS if self.tracked_elsewhere else ("tracked_elsewhere",)
        return {name: value for name, value in super().in_force().items() if name not in unused}

    def to_text_v1(self) -> str:
        """Return the text for pitch files that both versions measure alike."""
        return self.to_text().replace(self.label, V1, 1)

    @classmethod
    def from_text(cls, text: str) -> Self:
        return super().from_text(cls.label + text.removeprefix(V1) if is_v1(text) else text)


PRESETS = {
    "default": F0Settings(),
    "rose-zhang": F0Settings(
        floor=30,
        ceiling=300,
        fit_ceiling=False,
        cut_silences=True,
        remove_hum=False,
        split_creak=False,
        replicate_seconds=30,
        min_seconds=30,
    ),
}


def is_v1(extraction: str | None) -> bool:
    """Say whether a table's `extraction` text has the first version's label."""
    return (extraction or "").startswith(f"{V1} ")


def base_settings(preset: str | None, like: str | None) -> F0Settings:
    """Return a preset's settings, or those in a table's `extraction` text."""
    if like and preset:
        raise RefusalError("Give either --preset or --like, not both.")
    if preset is not None and preset not in PRESETS:
        raise RefusalError(f"There is no preset '{preset}'. Choose from: {', '.join(PRESETS)}.")
    return F0Settings.from_text(like) if like else PRESETS[preset or "default"]
