"""Lists and counts as a sentence has them."""

from collections.abc import Iterable


def listed(names: Iterable[str], most: int = 5, last: str = "and") -> str:
    """`a, b and c`. Names that hold commas themselves are set apart by semicolons."""
    names = list(names)
    if len(names) > most:
        names = [*names[: most - 1], f"{len(names) - most + 1} more"]
    if len(names) > 2 and any(", " in name for name in names):
        return f"{'; '.join(names[:-1])}; {last} {names[-1]}"
    return f" {last} ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def counted(number: int, noun: str) -> str:
    """`1 seed`, `3 seeds`."""
    return f"{number:,} {noun}{'s' * (number != 1)}"
