"""Small simulated transcripts and recordings, written afresh for each test."""

import numpy as np
import pytest
import soundfile

RATE = 8000


def _textgrid_text(tiers, short):
    def line(name, value):
        return f"{value}" if short else f"{name} = {value}"

    def heading(text):
        return [] if short else [text]

    end = max(entry[-2] for entries in tiers.values() for entry in entries)
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', ""]
    lines += [line("xmin", 0), line("xmax", end), "<exists>" if short else "tiers? <exists>"]
    lines += [line("size", len(tiers)), *heading("item []:")]
    for number, (name, entries) in enumerate(tiers.items(), 1):
        points = len(entries[0]) == 2
        kind, fields = (
            ("points", ("number", "mark")) if points else ("intervals", ("xmin", "xmax", "text"))
        )
        lines += heading(f"item [{number}]:")
        lines += [
            line("class", '"TextTier"' if points else '"IntervalTier"'),
            line("name", f'"{name}"'),
        ]
        lines += [line("xmin", 0), line("xmax", end), line(f"{kind}: size", len(entries))]
        for place, (*times, text) in enumerate(entries, 1):
            lines += heading(f"{kind} [{place}]:")
            lines += map(line, fields, (*times, f'"{text}"'))
    return "\n".join(lines) + "\n"


@pytest.fixture
def text_file(tmp_path):
    def write(name, text, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write


@pytest.fixture
def textgrid(text_file):
    """Write tiers of (start, end, text) intervals or (time, text) points."""

    def write(tiers, name="a.TextGrid", short=False, encoding="utf-8"):
        return text_file(name, _textgrid_text(tiers, short), encoding)

    return write


@pytest.fixture
def voice():
    """Make a buzz whose F0 glides around a centre, by `depth` in natural logs."""

    def make(hertz, seconds, depth=0.1, rate=RATE):
        time = np.arange(round(seconds * rate)) / rate
        glide = 0.6 * np.sin(2 * np.pi * 1.3 * time) + 0.4 * np.sin(2 * np.pi * 0.5 * time)
        phase = 2 * np.pi * np.cumsum(hertz * np.exp(depth * glide)) / rate
        return 0.3 * sum(np.sin(harmonic * phase) / harmonic for harmonic in range(1, 7))

    return make


@pytest.fixture
def audio(tmp_path):
    def write(*parts, name="a.wav", rate=RATE):
        path = tmp_path / name
        soundfile.write(path, np.concatenate(parts), rate)
        return path

    return write


@pytest.fixture
def listing(text_file):
    """Write F0 values as Praat's pitch listing, 10 ms apart."""

    def write(f0, name="a.txt", unvoiced="--undefined--"):
        rows = (f"{place / 100:.6f}   {value or unvoiced}" for place, value in enumerate(f0))
        return text_file(name, "Time_s   F0_Hz\n" + "\n".join(rows) + "\n")

    return write
