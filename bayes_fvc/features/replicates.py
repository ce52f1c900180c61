"""One speaker's F0, cut into replicates and described."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from bayes_fvc.data.columns import RECORDING, SECONDS, SPEAKER
from bayes_fvc.errors import RefusalError
from bayes_fvc.features import f0_statistics as statistics
from bayes_fvc.features.audio import is_audio, read_audio
from bayes_fvc.features.f0_settings import F0Settings
from bayes_fvc.features.interference import find_crosstalk
from bayes_fvc.features.phonation import find_hum, fitted_ceiling, modal_range
from bayes_fvc.features.pitch_files import read_pitch
from bayes_fvc.features.sources import Source
from bayes_fvc.features.spans import Spans
from bayes_fvc.features.tiers import choose_tier, other_speakers
from bayes_fvc.features.tracking import SHORTEST_PORTION_SECONDS, track_sound
from bayes_fvc.features.tracks import Track
from bayes_fvc.features.transcripts import read_transcript

_LEAST_MODAL_SHARE = 0.1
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
    by_confidence: bool
    voice: Track | None
    density: statistics.F0Density | None = None


def describe_source(
    source: Source, settings: F0Settings, choices: Choices, densities: bool, tracks: bool
) -> Described:
    """Track or read one file, keep the chosen speaker's frames, and describe them."""
    path, channel = source.path, _channel(source, choices)
    own, others = _speaker_spans(source, choices)
    alone = None if own is None else _without(own, others)
    if is_audio(path):
        track, amounts = _track_audio(path, channel, settings, alone)
    else:
        track, amounts = read_pitch(path, choices.columns), {}
    if own is not None:
        if own.end[-1] > track.end + _TEXTGRID_OVERRUN_SECONDS:
            raise RefusalError(
                f"{path} ends at {track.end:.1f} s, but the speech in {source.textgrid} runs to "
                f"{own.end[-1]:.1f} s. Check that they belong together."
            )
        end = np.fmax(track.end, track.time.max(initial=0))
        amounts["outside"] = end - float(own.elapsed(end))
        amounts["overlapped"] = own.shared_seconds(others)
        track = track.where(own.contains(track.time) & ~others.contains(track.time))
    described = describe_track(track, settings, source, densities)
    described.amounts |= amounts
    # A whole corpus's frames would fill the memory.
    return described if tracks else replace(described, voice=None)


def _track_audio(
    path: Path, channel: int | None, settings: F0Settings, own: Spans | None
) -> tuple[Track, dict[str, float]]:
    audio = read_audio(path, channel)
    if audio.sound.duration < SHORTEST_PORTION_SECONDS:
        raise RefusalError(
            f"{path} lasts {audio.sound.duration:.2f} s, too short for one replicate. "
            "Use a longer recording."
        )
    track = track_sound(audio.sound, settings, own)
    leaked = find_crosstalk(track, audio)
    return track.where(~leaked), {"crosstalk": np.count_nonzero(leaked) * track.step}


def _without(own: Spans, others: Spans) -> Spans:
    edges = np.unique(np.concatenate([own.start, own.end, others.start, others.end]))
    pieces = np.column_stack([edges[:-1], edges[1:]])
    middles = pieces.mean(axis=1)
    return Spans.covering(pieces[own.contains(middles) & ~others.contains(middles)].tolist())


def describe_track(
    track: Track, settings: F0Settings, source: Source, densities: bool = False
) -> Described:
    """Remove what is not voice, cut the rest into replicates, and give each one's parameters."""
    voice, amounts = _voice_only(track, settings)
    if settings.fit_ceiling and amounts.get("clipped"):
        raise RefusalError(
            f"The voice in {source.path} presses on the ceiling of {settings.ceiling:g} Hz, above "
            "which its F0 would be halved. Raise --ceiling, for the reference too."
        )
    size, least = (
        round(s / voice.step) for s in (settings.replicate_seconds, settings.min_seconds)
    )
    if len(voice.f0) < least:
        raise RefusalError(_too_short(source.path, voice.seconds, amounts["hum"], settings))
    starts = range(0, len(voice.f0) - least + 1, size)
    stretches = [voice.where(slice(start, start + size)) for start in starts]
    limits = modal_range(voice.f0) if settings.split_creak else None
    usable = [(stretch, row) for stretch in stretches if (row := _parameters(stretch, limits))]
    if not usable:
        raise RefusalError(
            f"{source.path} holds a steady tone or scattered frames, not a voice. Check the file."
        )
    seconds = np.round([stretch.seconds for stretch, _ in usable], 6)
    amounts["remainder"] = voice.seconds - sum(stretch.seconds for stretch in stretches)
    amounts["voiceless"] = voice.seconds - amounts["remainder"] - seconds.sum()
    table = {"replicate": np.arange(len(usable)) + 1, SECONDS: seconds}
    table |= {name: np.array([row[name] for _, row in usable]) for name in usable[0][1]}
    if not densities:
        return Described(table, amounts, track.by_confidence, voice)
    hertz, curves = statistics.densities_on_grid(voice.f0, [stretch.f0 for stretch, _ in usable])
    density = statistics.F0Density(
        speaker=source.labels[SPEAKER],
        recording=source.labels[RECORDING],
        hertz=hertz,
        overall=curves[0],
        replicates=curves[1:],
        mode=statistics.peak(*statistics.kernel_density(voice.f0))[0],
        modal_range=limits,
        hum_seconds=amounts["hum"],
    )
    return Described(table, amounts, track.by_confidence, voice, density)


def _voice_only(track: Track, settings: F0Settings) -> tuple[Track, dict[str, float]]:
    voice = track.where(~find_hum(track)) if settings.remove_hum else track
    amounts = {"hum": track.seconds - voice.seconds}
    if len(voice.f0) and not settings.tracked_elsewhere:
        fitted = voice.where(voice.f0 < fitted_ceiling(voice.f0))
        amounts["clipped"] = float(np.mean(fitted.f0 > 0.9 * settings.ceiling) > _CLIPPED_SHARE)
        if settings.fit_ceiling:
            return fitted, amounts | {"stray": voice.seconds - fitted.seconds}
    return voice, amounts


def _parameters(stretch: Track, limits: tuple[float, float] | None) -> dict[str, float]:
    """Return a replicate's parameters, or none if it has next to no modal voice."""
    modal = (
        stretch
        if limits is None
        else stretch.where((stretch.f0 >= limits[0]) & (stretch.f0 <= limits[1]))
    )
    if modal.seconds < _LEAST_MODAL_SHARE * stretch.seconds or np.ptp(modal.f0) == 0:
        return {}
    overall = statistics.describe(stretch.f0)
    if limits is None:
        return {name: overall[name] for name in statistics.PAPER_PARAMETERS}
    own = statistics.describe_modal(modal.time, modal.f0, modal.step)
    return own and own | {"creak_share": float(np.mean(stretch.f0 < limits[0]))} | overall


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
    if written is None or not is_audio(source.path):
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
                f"{source.path} has no TextGrid or other transcript in which to find tier "
                f"'{name}'. Put one of the same name beside it, or give --textgrids."
            )
        return None, nobody
    columns = choices.columns if is_audio(source.path) else None
    tiers = read_transcript(source.textgrid, columns).on_clock_of(source.path)
    speaking = [tier for tier in tiers if tier.speech]
    if speaking and not any(tier.spans.seconds for tier in speaking):
        if len(speaking) == 1 or _channel(source, choices):
            return None, nobody
        raise RefusalError(
            f"{source.textgrid} has several speakers and no times, so it cannot say when each "
            f"talks in {source.path}. Add the times. If only one is heard there, give the "
            "transcript another name."
        )
    chosen = choose_tier(tiers, name, source.labels[SPEAKER], source.textgrid)
    if not chosen.spans.seconds:
        raise RefusalError(f"{source.textgrid} has no times for '{chosen.name}'. Add them.")
    return chosen.spans, other_speakers(tiers, chosen)
