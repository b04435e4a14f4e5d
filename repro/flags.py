"""Command-line types: counts such as 2M, and one flag for each training setting."""

from dataclasses import field, fields, make_dataclass
from typing import Annotated, Any

import tyro

from repro.counts import format_count, parse_count
from repro.settings import PAPER, Settings, kinds_of

_COUNT = tyro.constructors.PrimitiveConstructorSpec(
    nargs=1,
    metavar="N",
    instance_from_str=lambda words: parse_count(words[0]),
    is_instance=lambda value: value is None or isinstance(value, int),
    str_from_instance=lambda value: [str(value)],
)
Count = Annotated[int, _COUNT]
OptionalCount = Annotated[int | None, _COUNT]


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int) and parse_count(format_count(value)) == value:
        return format_count(value)
    return "none" if value is None else str(value)


def _flag(setting: Any) -> tuple[str, Any, Any]:
    fast, paper = _shown(setting.default), _shown(PAPER.get(setting.name, setting.default))
    hint = f"(default: {fast})" if fast == paper else f"(fast: {fast}, paper: {paper})"
    about = tyro.conf.arg(help=setting.metadata["help"], help_behavior_hint=hint)
    spec = [_COUNT] if int in kinds_of(setting.type) else []
    return setting.name, Annotated[setting.type | None, about, *spec], field(default=None)


# A flag left at None was not given, and takes its value from the preset or the config.
SettingFlags: Any = make_dataclass(
    "SettingFlags",
    [_flag(setting) for setting in fields(Settings) if setting.name != "game"],
    namespace={"__doc__": "Counts may be written 2M, 500k or 1e6."},
    frozen=True,
)
