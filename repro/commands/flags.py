"""Command-line types: counts such as 2M, and one flag for each training setting."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import field, fields, make_dataclass
from pathlib import Path
from typing import Annotated, Any

import tyro

from repro.config.plugins import add_keyword, takes_plugin
from repro.config.presets import DEFAULT_PRESET, preset_values
from repro.config.settings import AGENTS, Q_AGENTS, Settings
from repro.system.counts import format_count, parse_count
from repro.system.errors import UserError, union_members

_REPEATABLE = ("--plugin", "--vary", "--per-agent", "--label")
_COUNT = tyro.constructors.PrimitiveConstructorSpec(
    nargs=1,
    metavar="N",
    instance_from_str=lambda words: parse_count(words[0]),
    is_instance=lambda value: value is None or isinstance(value, int),
    str_from_instance=lambda value: [str(value)],
)
Count = Annotated[int, _COUNT]
Switch = Annotated[bool, tyro.conf.FlagCreatePairsOff]
OptionalCount = Annotated[int | None, _COUNT]


def _shown(value: Any) -> str:
    if isinstance(value, bool):
        return "on" if value else "off"
    if isinstance(value, int) and parse_count(format_count(value)) == value:
        return format_count(value)
    return "none" if value is None else str(value)


def _hint(setting: Any) -> str:
    """The default, where the paper or an agent differs from it, and the agents that it is for."""
    name, agents = setting.name, setting.metadata["agents"]

    def value(preset: str, agent: str) -> Any:
        return preset_values(preset, agent).get(name, setting.default)

    default = value(DEFAULT_PRESET, agents[0])
    others = {agent: value(DEFAULT_PRESET, agent) for agent in agents}
    if agents[0] in Q_AGENTS and name != "preset":
        others["paper"] = value("paper", agents[0])
    shown = [f"{label}: {_shown(other)}" for label, other in others.items() if other != default]
    only = "" if agents == AGENTS else f"; only for {', '.join(agents)}"
    return f"({', '.join([f'default: {_shown(default)}', *shown])}{only})"


def _flag(setting: Any) -> tuple[str, Any, Any]:
    about = tyro.conf.arg(help=setting.metadata["help"], help_behavior_hint=_hint(setting))
    spec = [_COUNT] if int in union_members(setting.type) else []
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


def with_plugin_flag(command: Callable[..., Any]) -> Callable[..., Any]:
    about = tyro.conf.arg(
        metavar="FILE.py",
        help="Run a Python file of yours that registers encoders, aggregators or losses.",
        help_behavior_hint="(may be repeated)",
    )
    command = takes_plugin(command)
    add_keyword(command, "plugin", Annotated[list[Path], tyro.conf.UseAppendAction, about], [])
    del command.__wrapped__  # type: ignore[attr-defined]  # tyro would read the old signature
    return command


def refuse_repeats(arguments: Sequence[str]) -> None:
    """Refuse a flag that is given twice. The parser would silently keep only the last."""
    flags = [word.partition("=")[0].replace("_", "-") for word in arguments if word[:2] == "--"]
    counts = Counter(flag.replace("--no-", "--", 1) for flag in flags if flag not in _REPEATABLE)
    for flag, count in counts.items():
        if count > 1:
            raise UserError(f"{flag} is given {count} times. Give it once.")
