"""Extraction settings as the one line of text that stays with a table."""

import dataclasses
import json
import math
import shlex
from typing import Any, ClassVar, Self

from bayes_fvc.errors import RefusalError


@dataclasses.dataclass(frozen=True)
class ExtractionSettings:
    """Everything that changes the measurements. Equal settings give equal text."""

    # Raise the version whenever the same settings would give other numbers.
    label: ClassVar[str]

    def in_force(self) -> dict[str, Any]:
        """Return the settings to record, leaving out those that play no part."""
        return dataclasses.asdict(self)

    def but(self, **given: Any) -> Self:
        """Return these settings with the given ones in their place, except where those are None."""
        changes = {name: value for name, value in given.items() if value is not None}
        return dataclasses.replace(self, **changes)

    def to_text(self) -> str:
        """Return the text of the `extraction` column."""
        pairs = (f"{name}={_encoded(value)}" for name, value in self.in_force().items())
        return f"{self.label} {shlex.join(pairs)}"

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Reverse `to_text`."""
        try:
            if not text.startswith(f"{cls.label} "):
                raise ValueError(f"they do not start with '{cls.label}'")
            pairs = (pair.split("=", 1) for pair in shlex.split(text.removeprefix(cls.label)))
            return cls(**{name: json.loads(value) for name, value in pairs})
        except (ValueError, TypeError) as error:
            raise RefusalError(
                f"The extraction settings '{text}' cannot be applied here ({error}). "
                "Extract the reference again with this version of the package."
            ) from error


def check_range(option: str, value: float, lowest: float, highest: float) -> None:
    """Refuse a setting outside its range."""
    if not (math.isfinite(value) and lowest <= value <= highest):
        raise RefusalError(f"{option} must be from {lowest:g} to {highest:g}, not {value:g}.")


def _encoded(value: object) -> str:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
