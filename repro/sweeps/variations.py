"""The recipes of a sweep: settings for all agents, for one agent alone, and those that vary."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import Field
from itertools import product
from typing import Any, NamedTuple

from repro.config.presets import parse_choices
from repro.config.settings import FIELDS
from repro.system.counts import parse_count, plain_value
from repro.system.errors import UserError, union_members

MOST_RUNS = 10_000

_AXES = {"game": "--games", "agent": "--agents", "seed": "--seeds"}
_SWITCHES = {"true": True, "on": True, "yes": True, "false": False, "off": False, "no": False}


class Variation(NamedTuple):
    name: str  # the agent and its own settings, as part of a folder's name
    choices: dict[str, Any]


def variations(
    agents: Sequence[str],
    shared: Mapping[str, Any],
    vary: Mapping[str, Iterable[Any]],
    per_agent: Mapping[str, Mapping[str, Any]],
) -> list[Variation]:
    """Every agent with every combination of the varied values that bear on it."""
    axes = {_setting(name).name: _axis(name, values) for name, values in vary.items()}
    if len(axes) < len(vary):
        raise UserError("A setting is varied twice. Give all its values at once.")
    if twice := [name for name in axes if name in shared]:
        raise UserError(f"{twice[0]} is both given and varied. Leave out one of the two.")
    if strangers := [agent for agent in per_agent if agent not in agents]:
        raise UserError(
            f"{strangers[0]} is given settings, but the agents are {', '.join(agents)}."
        )
    check_size(math.prod(map(len, axes.values())))
    found = []
    for agent in agents:
        own = {_setting(n).name: _typed(n, v) for n, v in per_agent.get(agent, {}).items()}
        if len(own) < len(per_agent.get(agent, {})):
            raise UserError(f"A setting is given to {agent} twice. Give it once.")
        if twice := [name for name in axes if name in own]:
            raise UserError(f"{twice[0]} is both given to {agent} and varied. Leave out one.")
        if "threads" in own:
            raise UserError("A sweep shares out its cores evenly. Give --threads to all agents.")
        varied = _for_agent(axes, agent, agents)
        for values in product(*varied.values()):
            special = own | dict(zip(varied, values, strict=True))
            # What is no part of the recipe, such as the budget, may change within one folder.
            named = [f"{n}-{v}" for n, v in sorted(special.items()) if not _is_free(n)]
            name = re.sub(r"[^\w.+-]", "_", "-".join([agent, *named]))
            found.append(
                Variation(name, _for_agent(shared, agent, agents) | special | {"agent": agent})
            )
    if len({variation.name.lower() for variation in found}) < len(found):
        raise UserError("Two of the varied values would share a folder. Give each value once.")
    return found


def check_size(runs: int) -> None:
    if runs > MOST_RUNS:
        raise UserError(f"A sweep holds at most {MOST_RUNS:,} runs. Split it.")


def _for_agent(choices: Mapping[str, Any], agent: str, agents: Sequence[str]) -> dict[str, Any]:
    """Leave out a setting that is meant for others of the sweep's agents."""
    users = {name: setting.metadata["agents"] for name, setting in FIELDS.items()}
    others = {n for n, who in users.items() if agent not in who and set(who) & set(agents)}
    return {name: value for name, value in choices.items() if name not in others}


def _axis(name: str, values: Iterable[Any]) -> list[Any]:
    if _is_free(name):
        raise UserError(
            f"{name} is no part of an agent's recipe, so its values would give the same agent. "
            "Run a sweep for each value."
        )
    if isinstance(values, str) or not isinstance(values, Iterable) or not (listed := list(values)):
        raise UserError(f"Give {name} a list of values to vary over.")
    return [_typed(name, value) for value in listed]


def _is_free(name: str) -> bool:
    return _setting(name).metadata["free"]


def _setting(spelling: str) -> Field[Any]:
    """The setting that is spelled as in Python, or as its flag is."""
    name = spelling.strip().lstrip("-").replace("-", "_")
    if name in _AXES:
        raise UserError(f"A sweep's {name}s are given with {_AXES[name]}.")
    parse_choices({name: None})  # refuses an unknown name, and suggests a near one
    return FIELDS[name]


def _typed(name: str, value: Any) -> Any:
    """A value in its setting's type, so that 1e-4 and 0.0001 name one folder."""
    kinds = union_members(_setting(name).type)
    value = plain_value(value)
    word = str(value).strip()
    if word.lower() == "none" and type(None) in kinds:
        return None
    try:
        if bool in kinds:
            return _SWITCHES[word.lower()]
        return parse_count(word) if int in kinds else float(word) if float in kinds else word
    except (KeyError, ValueError) as error:
        wanted = (
            "true or false" if bool in kinds else "a whole number" if int in kinds else "a number"
        )
        raise UserError(f"{name} must be {wanted}, not {value!r}.") from error
