"""Simulated speech through simulated channels: what must not move, and what is a copy."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import signal

import bayes_fvc as fvc
from bayes_fvc.data.columns import MODAL_FEATURES
from bayes_fvc.features.overlap import Speech, shared_speech
from bayes_fvc.features.tracks import Track
from examples.f0_channels import RATE, hum, lost_packets, mp3, telephone
from examples.from_recordings.make_corpus import Voice, say

# The sds between 23 LibriSpeech readers.
BETWEEN_SPEAKERS = pd.Series([0.168, 0.032, 0.171, 0.138, 0.042, 0.242], MODAL_FEATURES)
ANN = Voice(
    hertz=140, spread=0.15, skew=0.1, voiced_share=0.7, creak_share=0, um_share=0, uh_share=0
)


def speech(seconds, seed):
    return 0.5 * say(ANN, round(seconds / 0.3), RATE, np.random.default_rng(seed))[0]


def contour(seconds, seed, hertz=120, sd=0.12):
    """Return F0 every 10 ms, with 0 between syllables."""
    rng, frames = np.random.default_rng(seed), np.arange(100 * seconds)
    turns = np.cumsum(rng.integers(8, 30, len(frames) // 8))
    logs = np.interp(frames, turns, rng.normal(0, sd, len(turns))) + rng.normal(
        0, 0.004, len(frames)
    )
    edges = np.cumsum(rng.integers((10, 4), (45, 20), (len(frames) // 14, 2)))
    return hertz * np.exp(logs) * (np.searchsorted(edges, frames) % 2 == 0)


def tracked(f0):
    return Speech(Path("a.txt"), Track(np.arange(len(f0)) / 100, f0, 0.01).where(f0 > 0))


@pytest.mark.parametrize("channel", [lost_packets, hum, telephone, mp3])
def test_the_default_features_do_not_measure_the_channel(audio, channel):
    sound = speech(15, seed=1)
    clean, spoilt = (
        fvc.read_table(fvc.extract_f0(audio(own), replicate_seconds=15, min_seconds=5).table)
        for own in (sound, 0.7 * channel(sound, np.random.default_rng(0)))
    )
    features = list(clean.default_features("measurements"))
    change = (spoilt.rows[features] - clean.rows[features]).abs() / BETWEEN_SPEAKERS[features]
    assert change.to_numpy().max() < 0.2


def test_lost_frames_do_not_make_strangers_alike(listing, tmp_path):
    rng = np.random.default_rng(0)
    for speaker in range(20):
        hertz, sd = 120 * rng.lognormal(0, 0.15), 0.12 * rng.lognormal(0, 0.25)
        for day in (1, 2):
            f0 = contour(45, rng, hertz * rng.lognormal(0, 0.04), sd)
            # Speakers differ a little in how often their voicing breaks.
            listing(f0 * (rng.random(len(f0)) > speaker / 2000), f"reference/{speaker}_{day}.txt")
    table = fvc.extract_f0(
        sorted(tmp_path.glob("reference/*")), pattern="{speaker}_{recording}"
    ).table
    strangers, cases = [contour(45, rng, hertz) for hertz in range(110, 134, 4)], []
    for lost in (0, 0.05):
        kept = [f0 * (rng.random(len(f0)) >= lost) for f0 in strangers]
        cases.append(fvc.extract_f0([listing(f0, f"x{n}.txt") for n, f0 in enumerate(kept)]).table)

    fitted = fvc.fit(table, "mvkd")
    clean, spoilt = (fvc.score(fitted, case)["raw_log10_lr"].mean() for case in cases)
    assert spoilt == pytest.approx(clean, abs=0.15)
    # The loss is enough to take a feature that is no default far outside the reference.
    assert cases[1]["modal_log_run"].max() < table["modal_log_run"].min()


@pytest.mark.parametrize("channel", [lost_packets, hum, telephone, mp3])
def test_an_excerpt_is_found_after_a_channel_at_another_gain_and_rate(audio, channel):
    sound = speech(20, seed=2)
    excerpt = 0.05 * channel(sound[8 * RATE + 37 : 13 * RATE], np.random.default_rng(0))
    whole = Speech.read(audio(sound))
    part = Speech.read(audio(signal.resample_poly(excerpt, 441, 160), name="b.flac", rate=22050))
    found = shared_speech(whole, part)
    assert np.subtract(found.first, found.second) == pytest.approx(8, abs=0.02)
    assert np.ptp(found.second) > 3
    swapped = shared_speech(part, whole)
    assert (swapped.second, swapped.first) == (found.first, found.second)


def test_a_pitch_listing_is_found_in_its_audio(audio, listing):
    whole = Speech.read(audio(speech(12, seed=3)))
    f0 = np.zeros(1200)
    f0[(whole.track.time * 100).astype(int)] = whole.track.f0.round()
    found = shared_speech(whole, Speech.read(listing(f0[400:900])))
    assert found.first == pytest.approx((4, 9), abs=0.5)
    assert shared_speech(whole, whole) is not None


def test_the_other_speaker_of_one_call_is_no_copy(audio, textgrid):
    gap = np.zeros(6 * RATE)
    near, far = np.append(speech(6, seed=4), gap), np.append(gap, speech(6, seed=5))
    stereo = audio(np.column_stack([near + 0.1 * far, far + 0.1 * near]), name="stereo.wav")
    left, right = (Speech.read(stereo, channel=number) for number in (1, 2))
    mono = audio(near + far)
    textgrid({"Ann": [(0, 6.5, "so um")], "Bob": [(5.5, 12, "yes")]})
    ann, bob = (Speech.read(mono, tier=name) for name in ("Ann", "Bob"))
    assert [shared_speech(*pair) for pair in ((left, right), (ann, bob), (ann, right))] == [
        None
    ] * 3
    assert shared_speech(ann, left) is not None


@pytest.mark.parametrize("sd", [0.05, 0.15])
def test_other_speech_of_one_speaker_is_no_copy(sd):
    for seed in range(0, 30, 2):
        assert shared_speech(*(tracked(contour(120, seed + n, sd=sd)) for n in (0, 1))) is None


def test_a_shared_tone_is_no_copy():
    first, second = (np.append(contour(30, seed), np.full(500, 440.0)) for seed in (0, 1))
    assert shared_speech(tracked(first), tracked(second)) is None


def test_five_seconds_are_found_between_two_hours():
    first, second = contour(3600, seed=0), contour(3600, seed=1)
    assert shared_speech(tracked(first), tracked(second)) is None
    second[:500] = first[-500:]
    found = shared_speech(tracked(first), tracked(second))
    assert found.first == pytest.approx((3595, 3600), abs=0.5)
    assert found.second == pytest.approx((0, 5), abs=0.5)
