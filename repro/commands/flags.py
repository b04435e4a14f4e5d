"""Command-line types: counts such as 2M, and one flag for each training setting."""

from dataclasses import field, fields, make_dataclass
from typing import Annotated, Any

import tyro

from repro.config.presets import FAST_BY_AGENT, PAPER
from repro.config.settings import AGENTS, Settings, kinds_of
from repro.system.counts import format_count, parse_count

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


def _hint(setting: Any) -> str:
    """The default, where the presets differ from it, and the agents that the setting is for."""
    presets = {"paper": PAPER, **FAST_BY_AGENT}
    values = {label: preset.get(setting.name, setting.default) for label, preset in presets.items()}
    others = [f"{label}: {_shown(v)}" for label, v in values.items() if v != setting.default]
    agents = setting.metadata["agents"]
    only = "" if agents == AGENTS else f"; only for {', '.join(agents)}"
    return f"({', '.join([f'default: {_shown(setting.default)}', *others])}{only})"


def _flag(setting: Any) -> tuple[str, Any, Any]:
    about = tyro.conf.arg(help=setting.metadata["help"], help_behavior_hint=_hint(setting))
    spec = [_COUNT] if int in kinds_of(setting.type) else []
    return setting.name, Annotated[setting.type | None, about, *spec], field(default=None)


def _flags(*without: str) -> Any:
    """A flag left at None was not given, and takes its value from the preset or the config."""
    return make_dataclass(
        "SettingFlags",
        [_flag(setting) for setting in fields(Settings) if setting.name not in without],
        namespace={"__doc__": "Counts may be written 2M, 500k or 1e6."},
        frozen=True,
    )


SettingFlags: Any = _flags("game")
SweepFlags: Any = _flags("game", "agent", "seed")


def given(flags: Any) -> dict[str, Any]:
    return {name: value for name, value in vars(flags).items() if value is not None}
