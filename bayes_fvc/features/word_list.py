"""The list of function words, and how typed words become tokens that no spelling changes."""

from __future__ import annotations

import re
import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from bayes_fvc.data.columns import FILLED_PAUSES, ITEM_PREFIX, STUMBLES
from bayes_fvc.data.reading import check_file, read_text, reading_as
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.features.lexicon import Lexicon
from bayes_fvc.features.words import split_words

# How a list writes any unlisted word and any number, and how a column's name does.
UNLISTED, NUMBER = "*", "#"
_IN_COLUMNS = {UNLISTED: "x", NUMBER: "123"}
_REPETITION, _PARTIAL = STUMBLES
_LISTS = ("words", "pairs", "responses", "hosts", "numbers", "number_links", "number_units")
_TABLES = ("spellings", "contractions")
_ENGLISH = Path(__file__).with_name("english_words.toml")
_MOST_BYTES, _MOST_ITEMS = 100_000, 5000
_LONGEST_REPEAT = 3


class Token(NamedTuple):
    """A word in its one spelling, and the place of the typed word that it came from."""

    word: str
    place: int


class WordList:
    """What is counted, and the rules that undo a transcriber's conventions."""

    def __init__(self, content: Mapping[str, Any], source: str = "The word list") -> None:
        for key in content.keys() - {*_LISTS, *_TABLES}:
            choices = suggest(key, (*_LISTS, *_TABLES))
            raise RefusalError(f"{source} has an unknown key '{key}'. {choices}")
        lists = {key: _entries(content.get(key, []), key, source) for key in _LISTS}
        tables = {key: _table(content.get(key, {}), key, source) for key in _TABLES}
        self.rules = {key: value for key, value in (lists | tables).items() if value}
        self._responses, self._hosts = set(lists["responses"]), set(lists["hosts"])
        self._listed = {*lists["words"], *self._responses}
        self._numbers, self._links, self._units = (set(lists[key]) for key in _LISTS[-3:])
        self._spellings = {
            tuple(other.split()): usual.split()
            for usual, others in tables["spellings"].items()
            for other in others
        }
        self._longest = max(map(len, self._spellings), default=0)
        self._first_words = {other[0] for other in self._spellings}
        self._endings = {ending: full[0] for ending, full in tables["contractions"].items()}
        self._after_host = {
            each: full[0] for full in tables["contractions"].values() for each in full
        }
        items = [*sorted(self._listed), NUMBER, UNLISTED, *lists["pairs"]]
        self._columns = {tuple(item.split()): _column(item.split()) for item in items}
        self._check(lists, source)

    @staticmethod
    @cache
    def english() -> WordList:
        """Return the list that comes with the package."""
        return WordList.read(_ENGLISH)

    @classmethod
    def read(cls, path: str | Path) -> WordList:
        """Read a TOML word list."""
        check_file(Path(path), _MOST_BYTES)
        with reading_as(Path(path), "a TOML word list"):
            return cls(tomllib.loads(read_text(Path(path))), str(path))

    @property
    def columns(self) -> tuple[str, ...]:
        """The name of everything that `find` counts."""
        return (*FILLED_PAUSES, *STUMBLES, *self._columns.values())

    def find(self, words: Sequence[str], lexicon: Lexicon) -> tuple[list[Token], list[Token]]:
        """Return the fluent words, and each thing counted as the name of its column.

        Turns and pauses play no part, since transcripts of the same speech divide it differently.
        """
        fluent, found = self.tokens(words, lexicon)
        kinds = [word if (word,) in self._columns else UNLISTED for word, _ in fluent]
        for at, (_, place) in enumerate(fluent):
            for item in {tuple(kinds[at : at + 1]), tuple(kinds[at : at + 2])}:
                if item in self._columns:
                    found.append(Token(self._columns[item], place))
        return fluent, found

    def tokens(self, words: Sequence[str], lexicon: Lexicon) -> tuple[list[Token], list[Token]]:
        """Return the fluent words in one spelling, and the disfluencies that were taken out."""
        pieces = [
            Token(piece, place)
            for place, word in enumerate(words)
            for piece in re.split("-(?=.)", word)
        ]
        pieces = self._respelt(pieces)
        spoken, disfluent = [], []
        labels = lexicon.label([word for word, _ in pieces])
        for (word, place), label in zip(pieces, labels, strict=True):
            full = self._in_full(word.removesuffix("-"))
            if label in FILLED_PAUSES:
                disfluent.append(Token(label, place))
            # One transcriber types "I- I" where another types "I, I".
            elif word.endswith("-") and not self._listed.issuperset(full):
                disfluent.append(Token(_PARTIAL, place))
            else:
                spoken += [Token(each, place) for each in full]
        fluent, repeats = self._without_repeats(self._joined(self._respelt(spoken)))
        return fluent, disfluent + repeats

    def _respelt(self, tokens: list[Token]) -> list[Token]:
        words, respelt, at = [word for word, _ in tokens], [], 0
        while at < len(words):
            length, usual = 1, words[at : at + 1]
            for size in range(self._longest if words[at] in self._first_words else 0, 0, -1):
                if (other := tuple(words[at : at + size])) in self._spellings:
                    length, usual = len(other), self._spellings[other]
                    break
            respelt += [Token(word, tokens[at].place) for word in usual]
            at += length
        return respelt

    def _in_full(self, word: str) -> list[str]:
        for ending, full in self._endings.items() if "'" in word else ():
            if word.endswith(ending) and word != ending:
                return [*self._in_full(word.removesuffix(ending)), full]
        return [word]

    def _joined(self, tokens: list[Token]) -> list[Token]:
        """Make one token of a number or of spelt letters, and merge what one contraction hides."""
        joined: list[Token] = []
        in_letters = False
        for word, place in tokens:
            last = [each.word for each in joined[-2:]]
            is_letter = len(word) == 1 and "a" <= word <= "z" and word not in self._listed
            if word in self._numbers or any(map(str.isdigit, word)):
                if last[:-1] == [NUMBER] and last[-1] in self._links:
                    joined.pop()
                elif last[-1:] != [NUMBER]:
                    joined.append(Token(NUMBER, place))
            elif is_letter and in_letters:
                joined[-1] = Token(last[-1] + word, joined[-1].place)
            elif last and last[-1] in self._hosts:
                joined.append(Token(self._after_host.get(word, word), place))
            elif not (last[-1:] == [NUMBER] and word in self._units):
                joined.append(Token(word, place))
            in_letters = is_letter
        return joined

    def _without_repeats(self, tokens: list[Token]) -> tuple[list[Token], list[Token]]:
        fluent, words, repeats = [], [], []
        for token in tokens:
            fluent.append(token)
            words.append(token.word)
            # A listener's "yeah ... yeah" is two answers, and no stumble.
            for size in range(1, 1 + _LONGEST_REPEAT * (token.word not in self._responses)):
                if words[-size:] == words[-2 * size : -size]:
                    repeats.append(Token(_REPETITION, fluent[-size].place))
                    del fluent[-size:], words[-size:]
                    break
        return fluent, repeats

    def _check(self, lists: Mapping[str, list[str]], source: str) -> None:
        if not lists["words"] or len(self._columns) > _MOST_ITEMS:
            raise RefusalError(
                f'{source} needs a line such as words = ["the", "of"], and may have up to '
                f"{_MOST_ITEMS:,} words and pairs."
            )
        for word in sorted(self._listed):
            if " " in word or word in {*_IN_COLUMNS, *_IN_COLUMNS.values()}:
                raise RefusalError(
                    f"{source} cannot list '{word}' as a word. Put two words under pairs, and "
                    f"leave out {', '.join([*_IN_COLUMNS, *_IN_COLUMNS.values()])}."
                )
        for pair in lists["pairs"]:
            if len(pair.split()) != 2 or any((word,) not in self._columns for word in pair.split()):
                raise RefusalError(
                    f"{source}: '{pair}' is not a pair. Each is two of the listed words, with "
                    f"{UNLISTED} for any other word and {NUMBER} for a number."
                )


def _column(words: Sequence[str]) -> str:
    return ITEM_PREFIX + "_".join(_IN_COLUMNS.get(word, word) for word in words)


def _entries(listed: object, key: str, source: str, order: Any = sorted) -> list[str]:
    if not isinstance(listed, list) or not all(
        isinstance(entry, str) and _plain(entry) for entry in listed
    ):
        raise RefusalError(f'{source}: {key} must be a list of words, such as ["the", "of"].')
    return order(dict.fromkeys(map(_plain, listed)))


def _table(table: object, key: str, source: str) -> dict[str, list[str]]:
    if not isinstance(table, Mapping) or not all(
        _plain(name) and listed for name, listed in table.items()
    ):
        raise RefusalError(f'{source}: [{key}] must have lines such as "going to" = ["gonna"].')
    return {
        # An ending keeps its apostrophe, and its first full form is the one that counts.
        name.lower() if key == "contractions" else _plain(name): _entries(
            listed, f"'{name}'", source, list
        )
        for name, listed in sorted(table.items())
    }


def _plain(entry: str) -> str:
    """Spell an entry as a transcript's words are spelt."""
    parts = (
        [part] if part in _IN_COLUMNS else split_words(part.replace("-", " "))
        for part in entry.split()
    )
    return " ".join(word for part in parts for word in part)
