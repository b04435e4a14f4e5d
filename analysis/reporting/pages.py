"""Self-contained pages from the templates in templates/. Every value is escaped."""

import base64
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from markupsafe import Markup, escape

from repro.system.counts import format_count
from repro.system.files import atomic_path, write_csv
from repro.system.notebook import ShownPath

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("analysis.reporting"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
)


def _missing(value: Any) -> bool:
    return value is None or (isinstance(value, float | np.floating) and math.isnan(value))


def _number(value: float | None, pattern: str = ",.1f") -> str:
    return "–" if _missing(value) else format(value, pattern).replace("-", "−")


def _with_headings(rows: Markup, headings: Iterable[str]) -> Markup:
    """Tell each cell of a table its column's heading, which a phone shows beside it."""
    names, column = list(headings), 0

    def headed(tag: re.Match[str]) -> str:
        nonlocal column
        column = 0 if tag[1] == "tr" else column + 1
        if tag[1] != "td" or column > len(names):
            return tag[0]
        return f'<td data-heading="{escape(names[column - 1])}"'

    return Markup(re.sub(r"<(tr|th|td)\b", headed, str(rows)))


_TEMPLATES.filters["with_headings"] = _with_headings
_TEMPLATES.filters["number"] = _number
_TEMPLATES.filters["count"] = lambda value: "–" if value is None else format_count(value)


def write_page(path: Path, template: str, **values: Any) -> Path:
    with atomic_path(path) as scratch:
        _TEMPLATES.get_template(template).stream(values).dump(str(scratch), encoding="utf-8")
    return ShownPath(path)


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """A CSV with numbers to six digits, and an empty cell where there is none."""

    def cell(value: Any) -> Any:
        if _missing(value):
            return None
        return float(f"{value:.6g}") if isinstance(value, float | np.floating) else value

    write_csv(path, header, ([cell(value) for value in row] for row in rows))
