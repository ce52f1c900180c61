"""A track of F0, and Praat, which makes and stores them."""

from __future__ import annotations

import importlib
from dataclasses import dataclass, replace
from types import ModuleType
from typing import Any

import numpy as np

from bayes_fvc.errors import RefusalError

FRAME_SECONDS = 0.01


@dataclass(frozen=True, eq=False)
class Track:
    """Voiced frames, `step` seconds long, from a recording that ends at `end` (NaN if unknown)."""

    time: np.ndarray
    f0: np.ndarray
    step: float
    end: float = np.nan
    # Set when a listing's own voicing or confidence column chose the frames.
    by_confidence: bool = False

    @classmethod
    def empty(cls) -> Track:
        """Return a track with no voicing."""
        return cls(np.empty(0), np.empty(0), FRAME_SECONDS)

    @classmethod
    def from_praat(cls, pitch: Any) -> Track:
        """Return the voiced frames of a Pitch object."""
        f0 = pitch.selected_array["frequency"]
        # As in Praat, a candidate at or above the ceiling means that the frame is unvoiced.
        return cls(pitch.xs(), f0, pitch.dx, pitch.xmax).where((f0 > 0) & (f0 < pitch.ceiling))

    @property
    def seconds(self) -> float:
        """The amount of voiced speech."""
        return len(self.f0) * self.step

    def where(self, keep: np.ndarray | slice) -> Track:
        """Keep the frames in a mask or a slice."""
        return replace(self, time=self.time[keep], f0=self.f0[keep])


def praat() -> ModuleType:
    """Return parselmouth, or say how to get it."""
    try:
        importlib.import_module("soundfile")
        return importlib.import_module("parselmouth")
    except ImportError as error:
        raise RefusalError(
            "Reading audio and Praat's pitch objects needs Praat. "
            "Install the package with its 'audio' extra."
        ) from error
