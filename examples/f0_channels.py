"""Measure what a simulated channel does to each F0 parameter, to LRs, and to finding a copy.

Run it as `python examples/f0_channels.py FOLDER MANIFEST`. The folder has mono recordings at 8 kHz,
and the manifest has `file`, `speaker`, `recording` and `sex`.
"""

import io
import itertools
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import soundfile
from scipy import signal

import bayes_fvc as fvc
from bayes_fvc.data.columns import MODAL_FEATURES
from bayes_fvc.features.overlap import Speech, shared_speech

RATE = 8000
FOLDS = 4
EXCERPT_FRAMES = 200


def lost_packets(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Silence 5% of the pieces of 20 ms."""
    size = RATE // 50
    return sound * np.repeat(rng.random(len(sound) // size + 1) > 0.05, size)[: len(sound)]


def hum(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Add seven harmonics of the mains, 10 dB below the recording."""
    phase = 2 * np.pi * rng.choice([50, 60]) * rng.normal(1, 0.0005) * np.arange(len(sound)) / RATE
    mains = sum(np.sin(k * phase + rng.uniform(0, 2 * np.pi)) / k for k in range(1, 8))
    return sound + mains / mains.std() * sound.std() * 10 ** (-10 / 20)


def telephone(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep 300 to 3,400 Hz, add noise 25 dB below that, and code it in mu-law."""
    band = signal.sosfilt(signal.butter(4, [300, 3400], "band", fs=RATE, output="sos"), sound)
    return _coded(band + rng.normal(0, band.std() * 10 ** (-25 / 20), len(band)), "WAV", "ULAW")


def mp3(sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Start anywhere in the first frame, and code it as MP3."""
    return _coded(sound[rng.integers(RATE // 100) :], "MP3", None)


def _coded(sound: np.ndarray, container: str, coding: str | None) -> np.ndarray:
    stored = io.BytesIO()
    soundfile.write(stored, 0.9 * sound / np.abs(sound).max(), RATE, coding, format=container)
    stored.seek(0)
    return soundfile.read(stored)[0]


def measure(folder: Path, manifest: Path) -> dict:
    """Return the extraction of the recordings through each channel."""
    rng, names = np.random.default_rng(0), list(pd.read_csv(manifest)["file"])
    results = {"clean": fvc.extract_f0([folder / n for n in names], manifest=manifest, tracks=True)}
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name).with_suffix(".txt") for name in names]
        for path, track in zip(paths, results["clean"].tracks, strict=True):
            kept = track.where(rng.random(len(track.f0)) > 0.05)
            np.savetxt(path, np.c_[kept.time, kept.f0], "%.5f", header="time f0", comments="")
        listed = pd.read_csv(manifest, dtype=str).assign(file=[path.stem for path in paths])
        listed.to_csv(stems := Path(scratch, "manifest.csv"), index=False)
        options = {"manifest": stems, "tracks": True}
        results["lost_frames"] = fvc.extract_f0(paths, same_tracking=True, **options)
        paths = [path.with_suffix(".wav") for path in paths]
        for channel in (lost_packets, hum, telephone, mp3):
            for name, path in zip(names, paths, strict=True):
                soundfile.write(path, channel(soundfile.read(folder / name)[0], rng), RATE, "FLOAT")
            results[channel.__name__] = fvc.extract_f0(paths, **options)
    return results


def shifts(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Return each parameter's root mean square change, in sds between speakers of one sex."""

    def per_recording(table: pd.DataFrame) -> pd.DataFrame:
        groups = [table[name] for name in ("sex", "speaker", "recording")]
        totals = table[list(MODAL_FEATURES)].mul(table["seconds"], axis=0).groupby(groups).sum()
        return totals.div(table["seconds"].groupby(groups).sum(), axis=0)

    clean = per_recording(tables["clean"])
    speakers = clean.groupby(["sex", "speaker"]).mean()
    between = (speakers - speakers.groupby("sex").transform("mean")).std()
    squares = {name: ((per_recording(own) - clean) ** 2).mean() for name, own in tables.items()}
    squares["another_recording"] = clean.groupby("speaker").var().mean()
    return np.sqrt(pd.DataFrame(squares).drop(columns="clean")).T / between


def strangers(tables: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """Describe the raw log10 LRs of two speakers of one sex, when both sides have the channel."""
    clean = tables["clean"]
    sex = clean.groupby("speaker")["sex"].first().sort_values(kind="stable")
    scores = []
    for fold in range(FOLDS):
        held_out = sex.index[fold::FOLDS]
        system = fvc.fit(clean[~clean["speaker"].isin(held_out)], "mvkd")
        for name, table in tables.items():
            scored = fvc.score(system, table[table["speaker"].isin(held_out)])
            scores.append(scored.assign(channel=name))
    pairs = pd.concat(scores).query("known_speaker != questioned_speaker")
    pairs = pairs[pairs["known_speaker"].map(sex) == pairs["questioned_speaker"].map(sex)]
    raw = pairs.groupby("channel", sort=False)["raw_log10_lr"]
    return raw.agg(pairs="size", above_1=lambda own: (own > 0).mean(), median="median")


def report_copies(results: dict) -> None:
    """Print how often an excerpt is found in its original, and other speech is taken for one."""
    rng = np.random.default_rng(0)
    clean = [Speech(Path(), track) for track in results["clean"].tracks]
    for name, result in results.items():
        found = 0
        for original, track in zip(clean, result.tracks, strict=True):
            start = rng.integers(len(track.f0) - EXCERPT_FRAMES)
            excerpt = Speech(Path(), track.where(slice(start, start + EXCERPT_FRAMES)))
            found += shared_speech(original, excerpt) is not None
        print(f"{name}: {found} of {len(clean)} excerpts found")
    alarms = [shared_speech(*pair) is not None for pair in itertools.combinations(clean, 2)]
    print(f"{sum(alarms)} of {len(alarms)} pairs of different recordings taken for copies")


if __name__ == "__main__":
    results = measure(*map(Path, sys.argv[1:3]))
    tables = {name: result.complete_table() for name, result in results.items()}
    print(shifts(tables).round(2).to_string())
    print(strangers(tables).round(2).to_string())
    report_copies(results)
