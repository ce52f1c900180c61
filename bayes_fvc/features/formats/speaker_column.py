"""A word table's speakers, where their column has none of the usual names."""

import re
from pathlib import Path

import pandas as pd

from bayes_fvc.data.columns import RECORDING, SPEAKER
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.folders import some
from bayes_fvc.features.time_tables import find

_SPEAKERS_HEADER = re.compile(
    r"(?:speaker|spkr?|talker|participant|person|voice|role|interlocutor|sprecher|locuteur)s?"
    r"[\W_]*(?:no|nr|num|number|id|name|label|code|tag|role)?[\W_]*"
)
# What annotators say of a word or an utterance.
_ANNOTATION = re.compile(
    r"(?<![a-z])(?:[ux]?pos|lemma|stress|syllables?|phones?|words|count|n|length|lang|language"
    r"|topic|task|section|condition|occasion|act|sentiment|emotion|confidence|score|notes?"
    r"|comments?)(?![a-z])"
)
_FLAGS = {"true", "false", "yes", "no"}
_MOST_SPEAKERS, _MOST_NUMBERED_SPEAKERS, _LONGEST_NAME = 12, 4, 40


def other_speaker_column(frame: pd.DataFrame) -> str | None:
    """Return a column such as `role` or `Speaker #`, if it alone tells a recording's rows apart."""
    usual, recording = find(frame, SPEAKER), find(frame, RECORDING)

    def varies(name: str) -> bool:
        counts = frame.groupby(recording)[name].nunique() if recording else frame[[name]].nunique()
        return bool(counts.max() > 1)

    names = [name for name in frame if name != usual and _SPEAKERS_HEADER.fullmatch(name)]
    if not names or (usual and varies(usual)):
        return None
    return next(filter(varies, names), None)


def refuse_turn_taking(others: pd.DataFrame, texts: pd.Series, path: Path) -> None:
    """Refuse one recording's rows, which name no speaker, if another column looks as if it does."""
    are_words = (texts.str.strip().str.contains(" ")).mean() < 0.1
    for name in others:
        if not _ANNOTATION.search(name) and _takes_turns(others[name], are_words):
            values = some([f"'{own}'" for own in others[name].unique() if own])
            raise RefusalError(
                f"{path}: it is unclear whether the column '{name}' ({values}) says who speaks. If "
                f"it does, call it '{SPEAKER}'. If one person says everything, add a column "
                f"'{SPEAKER}' with their name."
            )


def _takes_turns(cells: pd.Series, are_words: bool) -> bool:
    """Say whether a few values take the rows in turn, as no counter, measure or word class does."""
    written = cells[cells != ""]
    values = set(written.str.casefold())
    if not 1 < len(values) <= _MOST_SPEAKERS or not cells.iloc[0] or values <= _FLAGS:
        return False
    n_turns = (written != written.shift()).sum()
    if max(map(len, values)) > _LONGEST_NAME or (are_words and len(cells) < 2 * n_turns):
        return False
    if pd.to_numeric(written, errors="coerce").notna().all():
        is_few = len(values) <= _MOST_NUMBERED_SPEAKERS and all(map(str.isdecimal, values))
        return is_few and n_turns > len(values)
    return n_turns > len(values) or len(values) == 2
