"""Short ways to ask what `extract_counts` makes of a file."""

from bayes_fvc.features.case_files import CaseFiles
from bayes_fvc.features.counts import extract_counts
from bayes_fvc.features.material import medium_of


def totals(files, *names, **options):
    table = extract_counts(files, **options).complete_table()
    return [round(table[name].sum(), 6) for name in names]


def failure(files, **options):
    (failed,) = extract_counts(files, **options).failed
    return failed.message


def clock(seconds, mark="."):
    return f"00:{int(seconds // 60):02d}:{seconds % 60:06.3f}".replace(".", mark)


def srt(cues):
    return "".join(
        f"{number}\n{clock(start, ',')} --> {clock(end, ',')}\n{text}\n\n"
        for number, (start, end, text) in enumerate(cues, 1)
    )


def vtt(cues):
    return "WEBVTT\n\n" + "".join(f"{clock(a)} --> {clock(b)}\n{text}\n\n" for a, b, text in cues)


def in_turn(*texts):
    """Return cues of two seconds each."""
    return [(2 * place, 2 * place + 2, text) for place, text in enumerate(texts)]


def extract_like(files, evidence, extraction, tier=None):
    listed = files if isinstance(files, list) else [files]
    return CaseFiles(listed, tier, extractions=[extraction]).measure(evidence, extraction)


def spoken_words(path, tier=None):
    return [word for own in CaseFiles([path], tier).spoken(path) for word in own.words]


def from_recogniser(path):
    spoken = CaseFiles([path]).spoken(path) if medium_of(path) else []
    return any(own.from_recogniser for own in spoken)
