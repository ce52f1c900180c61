"""Self-contained HTML pages: escaped templates, with their figures embedded."""

import base64
import io
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup
from matplotlib import rc_context, rcParamsDefault
from matplotlib.figure import Figure

from bayes_fvc.data.columns import in_short

_MISSING = "\N{EN DASH}"
_PLOT_STYLE: dict[Any, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Arial"],
    "axes.spines.top": False,
    "axes.spines.right": False,
    "text.parse_math": False,
    # The browser sets the text, so any script shows and the file stays small.
    "svg.fonttype": "none",
    "svg.hashsalt": "bayes-fvc",
}
# XML cannot hold these, and one of them in a label would blank the whole figure.
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")


def write_page(template: str, path: str | Path, **context: Any) -> None:
    """Fill a template of `templates/`, and write it. All text is escaped."""
    page = _environment().get_template(template).render(context)
    # A file name that is not valid UTF-8 arrives with lone surrogates.
    Path(path).write_text(page, encoding="utf-8", errors="replace")


@contextmanager
def plot_style() -> Iterator[None]:
    """Draw as reports do, whatever the user's Matplotlib settings. A `$` in a label is text."""
    defaults = {name: value for name, value in rcParamsDefault.items() if name != "backend"}
    with rc_context(defaults | _PLOT_STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def embed(figure: Figure, description: str) -> Markup:
    """Return an `<img>` that holds the figure as SVG. Build the figure under `plot_style`."""
    buffer = io.StringIO()
    with plot_style():
        figure.savefig(buffer, format="svg", metadata={"Date": None, "Creator": None})
    svg = _NOT_XML.sub("\N{REPLACEMENT CHARACTER}", buffer.getvalue())
    data = base64.b64encode(svg.encode(errors="replace")).decode()
    return Markup('<img alt="{}" src="data:image/svg+xml;base64,{}">').format(description, data)


def number(value: float | None, form: str = ".2f") -> str:
    """Format a number with a true minus sign. A missing one is a dash, and no zero has a sign."""
    if value is None or math.isnan(value):
        return _MISSING
    text = format(value, form).replace("inf", "\N{INFINITY}")
    if not re.search("[1-9\N{INFINITY}]", text):
        text = text.lstrip("+-")
    return text.replace("-", "\N{MINUS SIGN}")


def span(limits: Sequence[float | None] | None, form: str = ".2f") -> str:
    """Format an interval."""
    if not limits or None in limits:
        return _MISSING
    return " to ".join(number(limit, form) for limit in limits)


def setting(value: Any) -> str:
    """Format an option, a prior or a diagnostic of any JSON type."""
    if isinstance(value, dict) and "distribution" in value:
        parameters = {name: each for name, each in value.items() if name != "distribution"}
        return f"{value['distribution']}({setting(parameters)})"
    if isinstance(value, dict):
        return ", ".join(f"{name} = {setting(each)}" for name, each in value.items())
    if isinstance(value, list | tuple):
        nested = any(isinstance(each, list | tuple | dict) for each in value)
        return ("; " if nested else ", ").join(map(setting, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return number(value, ",.0f" if 1e3 <= abs(value) < 1e9 else ".4g")
    return _MISSING if value is None else str(value)


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader("bayes_fvc.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(number=number, span=span, setting=setting, in_short=in_short)
    return environment
