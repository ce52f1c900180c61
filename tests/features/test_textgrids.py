"""Our TextGrid reader is held to Praat's own, on files that Praat writes and on edited ones."""

import random
import re

import parselmouth
import pytest
from parselmouth.praat import call

from bayes_fvc.errors import RefusalError
from bayes_fvc.features.transcripts import read_transcript
from tests.features.counting import failure, totals

FORMS = ("text", "short text", "chronological text", "binary")
PIECES = ["um", "café", "Řeka", "那个", "שלום", "😀", '"', '""', "\n", "! no", "<x>", "-1.5", " "]
PIECES += ["item [2]:", 'text = "a"', "xmin = 3", "\t"]
SPELLINGS = ["{:e}", "{:.9E}", "{:+.7f}", "{:.7f}s", "00{:.7f}", "{:.7f}/1", "{:.7f}e+00"]


def drawn_by_praat(rng):
    start = rng.choice([0, -3.5, 100])
    grid = call("Create TextGrid", start, start + 20, "a b c", rng.choice(["", "a", "b"]))
    pieces = rng.choice([PIECES[:1], PIECES[:2], PIECES])

    def label():
        return "".join(rng.choices(pieces, k=rng.randrange(4)))

    for tier in (1, 2, 3):
        call(grid, "Set tier name", tier, rng.choice(["Ann", "张伟", 'a "b"', "Zoë - words"]))
        times = {start + rng.choice([2e-05, rng.uniform(0, 20)]) for _ in range(rng.randrange(6))}
        for time in times:
            if call(grid, "Is interval tier", tier):
                call(grid, "Insert boundary", tier, time)
            else:
                call(grid, "Insert point", tier, time, label())
        for interval in range(len(times) + 1) if call(grid, "Is interval tier", tier) else []:
            call(grid, "Set interval text", tier, interval + 1, label())
    return grid


def as_praat_reads(path):
    grid, tiers = parselmouth.read(str(path)), []
    for tier in range(1, call(grid, "Get number of tiers") + 1):
        points = not call(grid, "Is interval tier", tier)
        kind = "point" if points else "interval"
        asked = ["time", "time", "label"] if points else ["start time", "end time", "label"]
        entries = [
            tuple(call(grid, f"Get {what} of {kind}", tier, place + 1) for what in asked)
            for place in range(call(grid, f"Get number of {kind}s", tier))
        ]
        tiers.append((call(grid, "Get tier name", tier), points, entries))
    return tiers


def as_we_read(path):
    tiers = read_transcript(path).tiers
    return [(own.name, own.points, [part[:3] for part in own.segments]) for own in tiers]


@pytest.mark.parametrize("seed", range(12))
def test_every_form_that_praat_writes(tmp_path, seed):
    grid, path = drawn_by_praat(random.Random(seed)), tmp_path / "a.TextGrid"
    for form in FORMS:
        call(grid, f"Save as {form} file", str(path))
        assert as_we_read(path) == as_praat_reads(path), form


@pytest.mark.parametrize("seed", range(30))
def test_every_layout_and_spelling_that_praat_accepts(tmp_path, seed):
    rng, path = random.Random(seed), tmp_path / "a.TextGrid"
    encoding = rng.choice(["utf-8", "utf-8-sig", "utf-16", "latin-1"])
    times = [0, *sorted(rng.uniform(0, 50) for _ in range(4)), 50]

    def number(value):
        return rng.choice(SPELLINGS).format(value)

    values = [number(0), number(50), "<exists>", "1", '"IntervalTier"', '"Zoë"', "0", "5000%", "5"]
    for place in rng.sample(range(5), 5):
        text = rng.choice(["", "um", 'say ""é""', "a\nb", "1 ! 2"])
        values += [f"{times[place]:e}", number(times[place + 1]), f'"{text}"']
    gaps = [" ", "\t", "\n", "\n\n", ' ! 3 "no"\n', " xmin = ", "\nintervals [7]:\n", " item[1] "]
    header = rng.choice(
        ['File type = "ooTextFile"\nObject class = "TextGrid"\n', '"ooTextFile"\n"TextGrid"\n']
    )
    text = header + "".join(rng.choice(gaps) + value for value in values) + rng.choice(["", "\n"])
    path.write_bytes(text.replace("\n", rng.choice(["\n", "\r\n"])).encode(encoding))
    assert as_we_read(path) == as_praat_reads(path)


@pytest.mark.parametrize("form", FORMS)
def test_a_copy_that_is_cut_anywhere_is_refused(tmp_path, form):
    grid, path = call("Create TextGrid", 0, 2, "a", ""), tmp_path / "a.TextGrid"
    call(grid, "Insert boundary", 1, 1)
    call(grid, "Set interval text", 1, 2, "um")
    call(grid, f"Save as {form} file", str(path))
    whole = path.read_bytes().rstrip()
    for length in range(1, len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(RefusalError):
            read_transcript(path)


def test_what_praat_would_drop_in_silence_is_refused(textgrid):
    path = textgrid({"Ann": [(0, 2.25, "um"), (2.25, 5, "uh")]})
    text = path.read_text()
    path.write_text(text.replace("2.25", "2,25"))
    assert re.search("line 17: '2,25' has a comma", failure(path))
    path.write_text(text.replace("size = 2", "size = 1"))
    assert "more tiers or intervals than its sizes say" in failure(path)


def test_praats_backslash_accents_stay_in_their_words(textgrid):
    path = textgrid({"Ann": [(0, 2, 'um a na\\i""ve caf\\e\' um')]})
    assert totals(path, "um", "words") == [2, 5]
