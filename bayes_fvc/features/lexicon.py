"""Which spellings count as which feature."""

from __future__ import annotations

import re
import tomllib
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from bayes_fvc.data.columns import COUNT_FEATURES, STRUCTURE_COLUMNS
from bayes_fvc.data.reading import MEGABYTE, check_file, read_text, reading_as
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.features.words import split_words

FILLERS = ("um", "uh")
# Counted in any language, with no list of spellings.
BUILT_IN = ("repetition", "partial", "words", "silent_pause")
_KEYS = ("features", "ignore", "look_alikes")
_ENGLISH = Path(__file__).with_name("english.toml")


class Lexicon:
    """Spellings by feature, phrases that never count, and words worth a second look."""

    def __init__(self, content: Mapping[str, Any], source: str = "The lexicon") -> None:
        for key in content:
            if key not in _KEYS:
                raise RefusalError(f"{source} has an unknown key '{key}'. {suggest(key, _KEYS)}")
        features = content.get("features")
        if not isinstance(features, Mapping) or not features:
            raise RefusalError(f'{source} needs a [features] table, with lines like um = ["um"].')
        for name in features:
            if (
                name in (*BUILT_IN, *STRUCTURE_COLUMNS, "file")
                or not re.fullmatch(r"\w+", name)
                or name != name.lower()
            ):
                raise RefusalError(
                    f"{source}: '{name}' cannot name a feature. Use lower-case letters, digits "
                    "and underscores, and no name that the table has already."
                )
        usual = [name for name in COUNT_FEATURES if name in features]
        ordered = usual + sorted(set(features) - set(usual))
        self.features = {name: _phrases(features, name, source) for name in ordered}
        self.ignore = _phrases(content, "ignore", source)
        self.look_alikes = _phrases(content, "look_alikes", source)
        listed = [
            phrase for phrases in (*self.features.values(), self.ignore) for phrase in phrases
        ]
        for phrase, times in Counter(listed).items():
            if times > 1:
                raise RefusalError(f"{source} lists '{phrase}' in two places. Keep one.")
        self._feature_of = dict.fromkeys(self.ignore, "") | {
            phrase: name for name, phrases in self.features.items() for phrase in phrases
        }
        self._first_words = {phrase.split()[0] for phrase in listed}
        self._longest = max((len(phrase.split()) for phrase in listed), default=0)

    @classmethod
    def read(cls, path: str | Path | None = None) -> Lexicon:
        """Read a TOML lexicon; the English one by default."""
        path = Path(path or _ENGLISH)
        check_file(path, MEGABYTE)
        with reading_as(path, "a TOML lexicon"):
            return cls(tomllib.loads(read_text(path)), str(path))

    def rules(self) -> dict[str, Any]:
        """Return the part that decides the counts, as the constructor takes it."""
        return {"features": self.features} | ({"ignore": self.ignore} if self.ignore else {})

    def with_spellings(self, spellings: Mapping[str, str]) -> Lexicon:
        """Return a lexicon in which each of these spellings counts as the given feature."""
        features = {name: list(phrases) for name, phrases in self.features.items()}
        for spelling, name in spellings.items():
            if name not in features:
                raise RefusalError(f"There is no feature '{name}'. {suggest(name, features)}")
            features[name].append(spelling)
        return Lexicon(self.rules() | {"features": features, "look_alikes": self.look_alikes})

    def ignoring(self, phrase: str) -> Lexicon:
        """Return a lexicon in which this phrase never counts."""
        ignore = [*self.ignore, phrase]
        return Lexicon(self.rules() | {"ignore": ignore, "look_alikes": self.look_alikes})

    def label(self, turn: Sequence[str]) -> list[str | None]:
        """Return the feature that starts at each word: "" within a phrase, None for no match."""
        labels: list[str | None] = [None] * len(turn)
        for place, word in enumerate(turn):
            if labels[place] is not None:
                continue
            # A filler has no fixed end, so one that is cut off is still a filler.
            if word.endswith("-") and self._feature_of.get(word[:-1]) in FILLERS:
                labels[place] = self._feature_of[word[:-1]]
            elif word in self._first_words:
                for length in range(min(self._longest, len(turn) - place), 0, -1):
                    feature = self._feature_of.get(" ".join(turn[place : place + length]))
                    if feature is not None:
                        labels[place : place + length] = [feature] + [""] * (length - 1)
                        break
        return labels


def _phrases(content: Mapping[str, Any], key: str, source: str) -> list[str]:
    listed = content.get(key, [])
    if not isinstance(listed, list) or not all(
        isinstance(phrase, str) and split_words(phrase) for phrase in listed
    ):
        raise RefusalError(f'{source}: {key} must be a list of words, such as ["um", "you know"].')
    return sorted({" ".join(split_words(phrase)) for phrase in listed})
