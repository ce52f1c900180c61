"""The one exception that the package raises on purpose."""

import difflib
from collections.abc import Iterable


class RefusalError(ValueError):
    """The input cannot give a trustworthy answer. The message names the cause and the cure."""


def suggest(name: str, choices: Iterable[str]) -> str:
    """Return the end of a message about a name that is not among `choices`."""
    listed = [str(choice) for choice in choices]
    close = difflib.get_close_matches(name, listed, n=1)
    hint = f"Did you mean '{close[0]}'? " if close else ""
    shown = ", ".join(listed[:25]) + (", ..." if len(listed) > 25 else "")
    return f"{hint}Choose from: {shown}." if listed else "There are none to choose from."
