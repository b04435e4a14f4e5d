"""Numbers as people give them: 2M, 500k, 1e6, or NumPy's own."""

from decimal import Decimal, InvalidOperation
from typing import Any

import numpy as np

from repro.system.errors import UserError

_SUFFIXES = {"k": 10**3, "m": 10**6, "b": 10**9}


def plain_value(value: Any) -> Any:
    """A NumPy scalar as Python's own number or string. Anything else is handed back."""
    return value.item() if isinstance(value, np.generic) else value


def parse_count(text: str) -> int:
    digits = text.strip().lower()
    factor = _SUFFIXES.get(digits[-1:], 1)
    try:
        count = Decimal(digits[:-1] if factor > 1 else digits) * factor
        if count.copy_abs() < 2**63 and count == int(count):
            return int(count)
    except (InvalidOperation, ArithmeticError):
        pass
    raise UserError(f"{text!r} is not a whole number. Write it like 2M, 500k, 1e6 or 1000.")


def format_count(count: float) -> str:
    """Three significant digits, for display."""
    rounded = float(f"{count:.3g}")
    for suffix, factor in (("B", 10**9), ("M", 10**6), ("k", 10**3)):
        if abs(rounded) >= factor:
            return f"{rounded / factor:g}{suffix}"
    return f"{rounded:g}"
