"""Reading columns of numbers from a CSV file, also after a spreadsheet has saved it."""

import csv
import math
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from repro.system.errors import UserError

_DELIMITERS = ",;\t"
_THOUSANDS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")  # 8.000 may be eight or eight thousand


def read_columns(path: Path, names: Sequence[str], whole: Collection[str] = ()) -> np.ndarray:
    """The named columns as an array [rows, names]. Those in `whole` must hold whole numbers.

    Cells may be separated by commas, or by semicolons or tabs with a decimal comma or point.
    Empty rows, other columns and whatever stands above the header are passed over.
    """
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise UserError(f"{path} is not UTF-8 text. Save it as CSV UTF-8.") from error
    start, delimiter, header = _find_header(path, lines, names)
    if header == list(names) and any(lines[start:]):
        kinds = [(name, np.int64 if name in whole else np.float64) for name in names]
        with suppress(ValueError):  # NumPy reads a clean file ten times as fast as the loop below
            table = np.loadtxt(lines[start:], kinds, comments=None, delimiter=delimiter, ndmin=1)
            columns = np.column_stack([table[name] for name in names]).astype(float)
            if np.isfinite(columns).all():
                return columns
    rows = []
    for number, line in enumerate(lines[start:], start + 1):
        cells = _cells(line, delimiter)
        if not any(cells):
            continue
        try:
            if any(cells[len(header) :]):
                raise ValueError("more cells than headings")
            rows.append([_number(cells[header.index(n)], n in whole, delimiter) for n in names])
        except (ValueError, IndexError) as error:
            raise UserError(
                f"{path}, line {number}: cannot read {line[:60]!r}. The columns "
                f"{', '.join(names)} must hold plain numbers, without thousands separators."
            ) from error
    return np.array(rows, float).reshape(-1, len(names))


def _find_header(path: Path, lines: list[str], names: Sequence[str]) -> tuple[int, str, list[str]]:
    """The index of the line after the header, the delimiter, and the headings."""
    for index, line in enumerate(lines[:20]):
        for delimiter in _DELIMITERS:
            header = [cell.lower() for cell in _cells(line, delimiter)]
            if all(header.count(name) == 1 for name in names):
                return index + 1, delimiter, header
    first = next((line for line in lines if line.strip()), "")
    raise UserError(f"{path} must start with the columns {', '.join(names)}, not {first[:60]!r}.")


def _cells(line: str, delimiter: str) -> list[str]:
    cells = csv.reader([line[: csv.field_size_limit()]], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in next(cells)]


def _number(cell: str, whole: bool, delimiter: str) -> float:
    value = float(cell if delimiter == "," else cell.replace(",", "."))
    if not math.isfinite(value) or (whole and (value % 1 or _THOUSANDS.fullmatch(cell))):
        raise ValueError(cell)
    return value
