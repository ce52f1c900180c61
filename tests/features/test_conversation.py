"""One simulated conversation, written in every format, gives the same counts from each."""

import json
import random
from collections import Counter
from typing import NamedTuple

import pandas as pd
import pytest
from parselmouth.praat import call
from pympi.Elan import Eaf

from bayes_fvc.features.counts import extract_counts
from tests.features.counting import clock, srt, vtt

FEATURES = ["um", "uh", "you_know", "like", "well", "repetition", "partial"]
VOCABULARY = ["um", "Erm", "uh", "you know", "like", "well", "I", "café", "don't", "w-", "uh-huh"]
CASTS = [("Ann", "Bo"), ("Lee, Zoë", "Bo Tan (he/him)"), ("Speaker 1", "Speaker 10")]


class Said(NamedTuple):
    speaker: str
    start: float
    end: float
    text: str


def conversation(rng):
    """Return each turn's words. No pause within a turn is long enough to leave the net speech."""
    cast, turns, time = rng.choice(CASTS), [], 0
    for number in range(rng.randrange(6, 14)):
        turns.append([])
        for word in " ".join(rng.choices(VOCABULARY, k=rng.randrange(2, 15))).split():
            time += rng.choice([0, 0, 0, 130, 370]) if turns[-1] else rng.randrange(60, 200) * 10
            length = rng.randrange(12, 60) * 10
            turns[-1].append(Said(cast[number % 2], time / 1000, (time + length) / 1000, word))
            time += length
    return cast, turns


def whole(turn):
    return turn[0]._replace(end=turn[-1].end, text=" ".join(word.text for word in turn))


def true_counts(turns):
    counts = Counter()
    for turn in turns:
        words = [word.text.lower() for word in turn]
        counts["seconds"] += turn[-1].end - turn[0].start
        counts["words"] += len(words)
        for before, word in zip(["", *words], words, strict=False):
            counts[{"erm": "um", "know": "you_know", "w-": "partial"}.get(word, word)] += 1
            counts["repetition"] += word == before and word not in ("um", "erm", "uh", "w-")
    return counts


def write_all(folder, cast, said):
    """Write words or utterances in each format that holds either."""
    grid, document = call("Create TextGrid", 0, said[-1].end + 1, "a b", ""), Eaf()
    for number, name in enumerate(cast, 1):
        call(grid, "Set tier name", number, name)
        document.add_tier(f"tier{number}", part=name)
        own = [each for each in said if each.speaker == name]
        for time in {time for each in own for time in each[1:3]}:
            call(grid, "Insert boundary", number, time)
        for _, start, end, text in own:
            interval = call(grid, "Get interval at time", number, (start + end) / 2)
            call(grid, "Set interval text", number, interval, text)
            document.add_annotation(f"tier{number}", round(start * 1000), round(end * 1000), text)
    for form in ("text", "short text", "chronological text", "binary"):
        call(grid, f"Save as {form} file", str(folder / f"{form}.TextGrid"))
    document.to_file(folder / "a.eaf")
    table = pd.DataFrame(said)
    table.to_csv(folder / "excel.csv", sep=";", decimal=",", index=False, encoding="cp1252")
    table.to_excel(folder / "a.xlsx", index=False)
    table.assign(recording="r").to_parquet(folder / "corpus.parquet")
    phones = table.assign(text="ER", type="phones")
    pd.concat([table.assign(type="words"), phones]).to_csv(folder / "aligner.csv", index=False)
    times = (table[["start", "end"]] * 1000).round().astype(int)
    table.assign(**times).to_csv(folder / "whisper.tsv", sep="\t", index=False)
    named = [(start, end, f"{name}: {text}") for name, start, end, text in said]
    return {
        "named.srt": srt(named),
        "named.vtt": vtt(named),
        "voices.vtt": vtt(
            [(start, end, f"<v {name}>{text}</v>") for name, start, end, text in said]
        ),
        "segments.json": json.dumps({"segments": [each._asdict() for each in said]}),
        "teams.txt": "".join(
            f"{clock(a)} --> {clock(b)}\n{who}\n{text}\n" for who, a, b, text in said
        ),
        "elan.txt": "".join(f"{who}\t\t{a}\t{b}\t{text}\n" for who, a, b, text in said),
    }


def chat(cast, turns):
    def timed(each):
        text = each.text.replace("w-", "&+w").replace("um", "&-um")
        return f"{text} \x15{round(each.start * 1000)}_{round(each.end * 1000)}\x15"

    lines = [f"*S{cast.index(turn[0].speaker)}:\t{' '.join(map(timed, turn))} ." for turn in turns]
    return "\n".join(["@UTF8", "@Begin", *lines, "@End\n"])


def highlighted(turns):
    return [
        (
            lit.start,
            lit.end,
            f"[{lit.speaker}]: "
            + " ".join(f"<u>{w.text}</u>" if w is lit else w.text for w in turn),
        )
        for turn in turns
        for lit in turn
    ]


def scrolled(turns):
    """Show each word below the two before it."""
    return [
        (own.start, own.end, f"<v {own.speaker}>" + "\n".join(w.text for w in turn[: n + 1][-3:]))
        for turn in turns
        for n, own in enumerate(turn)
    ]


def whisperx(turns):
    def word(each):
        return {"word": each.text, "start": each.start, "end": each.end, "speaker": each.speaker}

    segments = [whole(turn)._asdict() | {"words": list(map(word, turn))} for turn in turns]
    return json.dumps({"segments": segments, "word_segments": []})


@pytest.mark.parametrize("by_word", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_every_format_gives_the_same_counts(tmp_path, text_file, seed, by_word):
    cast, turns = conversation(random.Random(seed))
    parts = turns if by_word else [[whole(turn)] for turn in turns]
    texts = write_all(tmp_path, cast, [each for turn in parts for each in turn])
    texts["a.cha"] = chat(cast, parts)
    if by_word:
        texts |= {"lit.srt": srt(highlighted(turns)), "whisperx.json": whisperx(turns)}
        texts["scrolled.vtt"] = vtt(scrolled(turns))
    for name, text in texts.items():
        text_file(name, text)
    for number, speaker in enumerate(cast):
        tables = {}
        for path in sorted(tmp_path.iterdir()):
            tier = f"S{number}" if path.suffix == ".cha" else speaker
            table = extract_counts(path, tier=tier).complete_table()
            labels = ["speaker", "recording", "file", "from_recogniser"]
            tables[path.name] = table.drop(columns=labels, errors="ignore")
        first, truth = tables["a.cha"], true_counts(turns[number::2])
        assert ("silent_pause" in first) == by_word
        for name in (*FEATURES, "words", "seconds"):
            assert first[name].sum() == pytest.approx(truth[name]), name
        assert len(tables) == 17 + 3 * by_word
        for name, table in tables.items():
            pd.testing.assert_frame_equal(table, first, obj=name)


@pytest.mark.parametrize("seed", range(4))
def test_untimed_text_gives_the_same_counts(text_file, seed):
    cast, turns = conversation(random.Random(seed))
    for layout in ("{0}: {2}\n", "[{1}] {0}: {2}\n", "{0}  {1}\n{2}\n\n", "{0}:\n{2}\n\n"):
        said = map(whole, turns)
        text = "".join(layout.format(own.speaker, clock(own.start), own.text) for own in said)
        for number, speaker in enumerate(cast):
            table = extract_counts(text_file("a.txt", text), tier=speaker).complete_table()
            truth = true_counts(turns[number::2])
            assert table[FEATURES].sum().tolist() == [truth[name] for name in FEATURES]
            assert table["exposure_words"].sum() == truth["words"]
