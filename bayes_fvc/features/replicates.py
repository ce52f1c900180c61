"""One speaker's F0, cut into replicates and described."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bayes_fvc.data.columns import RECORDING, SECONDS, SPEAKER
from bayes_fvc.errors import RefusalError
from bayes_fvc.features import f0_statistics as statistics
from bayes_fvc.features.f0_settings import F0Settings
from bayes_fvc.features.phonation import below_fitted_ceiling, find_hum, modal_range
from bayes_fvc.features.sources import Source
from bayes_fvc.features.spans import Spans
from bayes_fvc.features.tiers import choose_tier, other_speakers
from bayes_fvc.features.tracks import AUDIO_SUFFIXES, Track, read_pitch, track_audio
from bayes_fvc.features.transcripts import read_transcript

_LEAST_MODAL_SHARE = 0.1
# No voice is this steady over a replicate: the sd of F0 as a share of its mean.
_LEAST_VARIATION = 1e-9
_TEXTGRID_OVERRUN_SECONDS = 0.5
# A voice presses on the ceiling when this share of its frames lies in the top tenth of the range.
_CLIPPED_SHARE = 0.03


@dataclass(frozen=True)
class Choices:
    """What picks out the speaker, where the manifest does not say."""

    tier: str | None = None
    channel: int | None = None
    columns: Mapping[str, str] | None = None


@dataclass
class Described:
    """One source's replicates, and the voiced seconds that were left out for each reason."""

    rows: dict[str, np.ndarray]
    amounts: dict[str, float]
    density: statistics.Density | None = None


def describe_source(
    source: Source, settings: F0Settings, choices: Choices, densities: bool
) -> Described:
    """Track or read one file, keep the chosen speaker's frames, and describe them."""
    path, channel = source.path, _channel(source, choices)
    own, others = _speaker_spans(source, choices)
    is_audio = path.suffix.lower() in AUDIO_SUFFIXES
    track = track_audio(path, channel, settings) if is_audio else read_pitch(path, choices.columns)
    amounts = {}
    if own is not None:
        if own.end[-1] > track.end + _TEXTGRID_OVERRUN_SECONDS:
            raise RefusalError(
                f"{path} ends at {track.end:.1f} s, but the speech in {source.textgrid} runs to "
                f"{own.end[-1]:.1f} s. Check that they belong together."
            )
        inside, overlapped = own.contains(track.time), others.contains(track.time)
        amounts["outside"] = np.count_nonzero(~inside) * track.step
        amounts["overlapped"] = np.count_nonzero(inside & overlapped) * track.step
        track = track.where(inside & ~overlapped)
    described = describe_track(track, settings, source, densities)
    described.amounts |= amounts
    return described


def describe_track(
    track: Track, settings: F0Settings, source: Source, densities: bool = False
) -> Described:
    """Remove hum, cut the voiced frames into replicates, and give each one's parameters."""
    hum = find_hum(track) if settings.remove_hum else np.zeros(len(track.f0), dtype=bool)
    f0, hum_seconds = track.f0[~hum], np.count_nonzero(hum) * track.step
    if settings.fit_ceiling and not settings.tracked_elsewhere:
        f0 = below_fitted_ceiling(f0)
    size, least = (
        round(s / track.step) for s in (settings.replicate_seconds, settings.min_seconds)
    )
    if len(f0) < least:
        raise RefusalError(_too_short(source.path, len(f0) * track.step, hum_seconds, settings))
    parts = [f0[start : start + size] for start in range(0, len(f0) - least + 1, size)]
    amounts = {"hum": hum_seconds, "remainder": (len(f0) - sum(map(len, parts))) * track.step}
    amounts["stray"] = (np.count_nonzero(~hum) - len(f0)) * track.step
    if not settings.tracked_elsewhere:
        near_ceiling = np.mean(below_fitted_ceiling(f0) > 0.9 * settings.ceiling)
        amounts["clipped"] = float(near_ceiling > _CLIPPED_SHARE)
    limits = modal_range(f0) if settings.split_creak else None
    rows = [_parameters(part, limits) for part in parts]
    amounts["voiceless"] = (
        sum(len(p) for p, row in zip(parts, rows, strict=True) if not row) * track.step
    )
    parts = [part for part, row in zip(parts, rows, strict=True) if row]
    rows = [row for row in rows if row]
    if not rows:
        raise RefusalError(f"{source.path} holds a steady tone, not a voice. Check the file.")
    table = {
        "replicate": np.arange(len(rows)) + 1,
        SECONDS: np.round([len(part) * track.step for part in parts], 6),
        **{name: np.array([row[name] for row in rows]) for name in rows[0]},
    }
    if not densities:
        return Described(table, amounts)
    hertz, curves = statistics.densities_on_grid(f0, parts)
    mode, _ = statistics.peak(*statistics.kernel_density(f0))
    speaker, recording = source.labels[SPEAKER], source.labels[RECORDING]
    density = statistics.Density(
        speaker, recording, hertz, curves[0], curves[1:], mode, limits, hum_seconds
    )
    return Described(table, amounts, density)


def _parameters(f0: np.ndarray, limits: tuple[float, float] | None) -> dict[str, float]:
    """Return a replicate's parameters, or none if it has next to no modal voice."""
    modal = f0 if limits is None else f0[(f0 >= limits[0]) & (f0 <= limits[1])]
    if len(modal) < _LEAST_MODAL_SHARE * len(f0) or modal.std() < _LEAST_VARIATION * modal.mean():
        return {}
    described = statistics.describe(f0)
    if limits is None:
        return {name: described[name] for name in statistics.PAPER_PARAMETERS}
    return statistics.describe_modal(modal) | {"creak_share": np.mean(f0 < limits[0])} | described


def _too_short(path: Path, seconds: float, hum_seconds: float, settings: F0Settings) -> str:
    hum = f" besides {hum_seconds:.1f} s of mains hum (--keep-hum keeps it)" if hum_seconds else ""
    if seconds < 0.25:
        return f"{path} has no voiced speech{hum}. Check the file, the channel and the tier."
    return (
        f"{path} has {seconds:.2f} s of voiced speech{hum}, too short for one replicate, which "
        f"needs {settings.min_seconds:g} s. Use a longer recording, or lower --min-seconds."
    )


def _channel(source: Source, choices: Choices) -> int | None:
    written = source.choice("channel", None if choices.channel is None else str(choices.channel))
    if written is None or source.path.suffix.lower() not in AUDIO_SUFFIXES:
        return None
    number = {"left": "1", "l": "1", "right": "2", "r": "2"}.get(written.lower(), written)
    if not number.isdecimal() or int(number) < 1:
        raise RefusalError(
            f"{source.path}: '{written}' is not a channel. Give 1 (left) or 2 (right). If a "
            "manifest's 'channel' column means something else, rename it."
        )
    return int(number)


def _speaker_spans(source: Source, choices: Choices) -> tuple[Spans | None, Spans]:
    """Return when the speaker talks (None for throughout), and when others do."""
    name, nobody = source.choice("tier", choices.tier), Spans.covering([])
    if source.textgrid is None:
        if name is not None:
            raise RefusalError(
                f"{source.path} has no TextGrid in which to find tier '{name}'. Put one of the "
                "same name beside it, or give --textgrids."
            )
        return None, nobody
    tiers = read_transcript(source.textgrid)
    chosen = choose_tier(tiers, name, source.labels[SPEAKER], source.textgrid)
    if not chosen.spans.seconds:
        raise RefusalError(f"{source.textgrid} has no times for '{chosen.name}'. Add them.")
    return chosen.spans, other_speakers(tiers, chosen)
