"""The example corpora that ship with the package. `corpora/README.md` describes them."""

from dataclasses import replace
from pathlib import Path

from bayes_fvc.data.table import Table, read_table
from bayes_fvc.errors import RefusalError, suggest

_FOLDER = Path(__file__).parent / "corpora"
# Timed words of the meetings in "ami-men-120s", their days, and the two sides of a case.
AMI_WORDS = _FOLDER / "ami-words"
CREDIT = (
    "Data: AMI Meeting Corpus (AMI Consortium) and LibriSpeech (Panayotov, Chen, Povey and "
    "Khudanpur), both CC BY 4.0."
)
AMI_FLATTERS = (
    "AMI flatters these figures. Most men's two meetings were on one day, with the same "
    "colleagues and task, and the men differ in first language. Expect weaker evidence in a case."
)


def example(name: str) -> Table:
    """Return "ami", "ami-men-120s", "librispeech-10s" or "librispeech-30s"."""
    names = sorted(path.stem for path in _FOLDER.glob("*.csv"))
    if name not in names:
        raise RefusalError(f"There is no example corpus '{name}'. {suggest(name, names)}")
    return replace(read_table(_FOLDER / f"{name}.csv"), source=f"{name}.csv")
