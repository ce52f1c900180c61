"""How a system is validated: what the caller asks for, then its model file, then the defaults."""

from __future__ import annotations

from dataclasses import dataclass, fields, replace
from typing import Any

from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.evaluation.calibration import DEFAULT_METHOD, METHODS
from bayes_fvc.evaluation.protocols import PROTOCOLS
from bayes_fvc.evaluation.trials import PAIRS, TrialRules
from bayes_fvc.systems.specs import Spec


@dataclass(frozen=True)
class Settings(TrialRules):
    """The trial rules, with the protocol, calibration and seed."""

    protocol: str = PROTOCOLS[0]
    calibration: str = DEFAULT_METHOD
    bounded: bool = True
    repeats: int = 1
    seed: int = 0

    def __post_init__(self) -> None:
        for name, choices in (("protocol", PROTOCOLS), ("calibration", METHODS), ("pairs", PAIRS)):
            if (value := getattr(self, name)) not in choices:
                raise RefusalError(f"There is no {name} '{value}'. {suggest(str(value), choices)}")
        if not 0 <= self.seed < 2**63:
            raise RefusalError(f"--seed must be a whole number from 0 up, not {self.seed}.")
        for side in ("known", "questioned"):
            if (seconds := getattr(self, f"{side}_seconds")) is not None and not seconds > 0:
                raise RefusalError(f"--{side}-seconds must be above zero, not {seconds:g}.")
        if self.repeats < 1 or (self.repeats > 1 and self.protocol != "split"):
            raise RefusalError(
                "--repeats must be at least 1, and above 1 only with --protocol split."
            )

    @classmethod
    def of(cls, spec: Spec, **asked: Any) -> Settings:
        """Combine the model file's settings with those `asked` for."""
        names = {each.name for each in fields(cls)}
        from_file = {name: value for name, value in spec.defaults.items() if name in names}
        return cls(**from_file).changed(**asked)

    def changed(self, **asked: Any) -> Settings:
        """Return these settings with those `asked` for. None asks for nothing."""
        return replace(self, **{name: value for name, value in asked.items() if value is not None})
