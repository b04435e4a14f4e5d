"""The error that a user can put right, and the checks that most often raise it."""

import types
import typing
from dataclasses import fields
from typing import Any, Literal


class UserError(ValueError):
    """Bad input. The message names the cause and the remedy; the command prints it alone."""


def require_at_least(minimum: float, **values: float) -> None:
    """Refuse any of the named values that is below `minimum`."""
    for name, value in values.items():
        if not value >= minimum:
            raise UserError(f"{name} must be at least {minimum}, not {value}.")


def check_types(record: Any) -> None:
    """Refuse a dataclass whose fields do not have their annotated types. An int may be a float."""
    for field in fields(record):
        name, value, kinds = field.name, getattr(record, field.name), union_members(field.type)
        if typing.get_origin(field.type) is Literal:
            options = typing.get_args(field.type)
            if value not in options:
                raise UserError(f"{name} must be one of {', '.join(options)}, not {value!r}.")
        elif type(value) not in kinds and not (type(value) is int and float in kinds):
            raise UserError(f"{name} must be of type {kinds[0].__name__}, not {value!r}.")


def union_members(annotation: Any) -> tuple[Any, ...]:
    """The members of a union, or the one type."""
    is_union = isinstance(annotation, types.UnionType)
    return typing.get_args(annotation) if is_union else (annotation,)
