"""Write a small SIMULATED corpus of interviews: WAV files, each with a TextGrid.

The voices are buzzes and the words are random. It shows the workflow, and says nothing about how
well the method works on people.

    python examples/from_recordings/make_corpus.py corpus
"""

import argparse
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import soundfile
from parselmouth.praat import call

VOCABULARY = ("so", "we", "went", "there", "and", "then", "it", "was", "late", "home", "well")
WORD_SECONDS = 0.3


@dataclass(frozen=True)
class Voice:
    """A speaker's habits. Spreads are in natural logs, and shares are of words."""

    hertz: float
    spread: float
    skew: float
    voiced_share: float
    creak_share: float
    um_share: float
    uh_share: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "Voice":
        return cls(
            hertz=115 * rng.lognormal(0, 0.15),
            spread=0.11 * rng.lognormal(0, 0.25),
            skew=rng.normal(0.1, 0.05),
            voiced_share=rng.normal(0.7, 0.03),
            creak_share=rng.beta(2, 40),
            um_share=rng.beta(2, 40),
            uh_share=rng.beta(2, 40),
        )

    def on_another_day(self, rng: np.random.Generator) -> "Voice":
        return Voice(
            hertz=self.hertz * rng.lognormal(0, 0.04),
            spread=self.spread * rng.lognormal(0, 0.1),
            skew=self.skew + rng.normal(0, 0.02),
            voiced_share=self.voiced_share + rng.normal(0, 0.02),
            creak_share=self.creak_share,
            um_share=self.um_share * rng.lognormal(0, 0.3),
            uh_share=self.uh_share * rng.lognormal(0, 0.3),
        )


INTERVIEWER = Voice(210, 0.12, 0.1, 0.7, 0, 0.02, 0.02)


def say(voice: Voice, n_words: int, rate: int, rng: np.random.Generator) -> tuple[np.ndarray, str]:
    """Return the sound and the text of one utterance."""
    length = round(WORD_SECONDS * rate)
    targets = rng.normal(size=n_words + 1)
    targets += voice.skew * (targets**2 - 1)
    contour = np.interp(np.arange(n_words * length) / length, np.arange(n_words + 1), targets)
    halving = np.where(rng.random(n_words) < voice.creak_share, 0.5, 1).repeat(length)
    phase = 2 * np.pi * np.cumsum(voice.hertz * np.exp(voice.spread * contour) * halving) / rate
    voiced = rng.normal(voice.voiced_share, 0.08, (n_words, 1))
    sounding = (np.arange(length) < voiced * length).ravel()
    sound = 0.3 * sounding * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 7))
    plain = (1 - voice.um_share - voice.uh_share) / len(VOCABULARY)
    shares = [voice.um_share, voice.uh_share, *[plain] * len(VOCABULARY)]
    return sound, " ".join(rng.choice(["um", "uh", *VOCABULARY], n_words, p=shares))


def write_interview(
    path: Path, voice: Voice, turns: int, rate: int, rng: np.random.Generator
) -> None:
    """Write one WAV file of questions and answers, and its TextGrid."""
    sounds, utterances, time = [], [], 0.0
    for _ in range(turns):
        for name, speaker, n_words in (("interviewer", INTERVIEWER, 4), ("subject", voice, 25)):
            sound, text = say(speaker, n_words, rate, rng)
            utterances.append((name, time, time + len(sound) / rate, text))
            sounds += [sound, np.zeros(rate // 2)]
            time += (len(sound) + rate // 2) / rate
    whole = np.concatenate(sounds)
    soundfile.write(path, whole + rng.normal(0, 0.002, len(whole)), rate)
    grid = call("Create TextGrid", 0, time, "interviewer subject", "")
    for name, start, end, text in utterances:
        tier = 1 if name == "interviewer" else 2
        for boundary in {start, end} - {0}:
            call(grid, "Insert boundary", tier, boundary)
        interval = call(grid, "Get interval at time", tier, (start + end) / 2)
        call(grid, "Set interval text", tier, interval, text)
    grid.save(str(path.with_suffix(".TextGrid")))


def make_corpus(
    folder: Path, speakers: int = 24, turns: int = 6, rate: int = 8000, seed: int = 0
) -> None:
    """Write two interviews for each speaker, named like `sim01_day1.wav`."""
    rng = np.random.default_rng(seed)
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(1, speakers + 1):
        voice = Voice.draw(rng)
        for day in (1, 2):
            path = folder / f"sim{number:02d}_day{day}.wav"
            write_interview(path, voice.on_another_day(rng), turns, rate, rng)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a simulated corpus of interviews.")
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    make_corpus(folder)
    print(f"Wrote simulated recordings and TextGrids to {folder}.")
