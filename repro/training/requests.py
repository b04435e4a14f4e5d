"""From what a user asks of `train` to the run's settings and folder."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from repro.agents.sources import architecture_of
from repro.config.kinds import AGENT_KINDS
from repro.config.plugins import find_plugin, plugins_in
from repro.config.presets import DEFAULT_PRESET, make_settings, parse_choices
from repro.config.settings import FIELDS, Settings
from repro.system.errors import UserError
from repro.training.ownership import check_owner, read_config, saved_settings

_BUDGET = ("frames", "minutes")


def resolve_request(
    choices: Mapping[str, Any], out: str | Path | None, config: str | Path | None, explicit: bool
) -> tuple[Settings, Path]:
    choices = parse_choices(choices)
    base = read_config(Path(config)) if config else {}
    _check_overrides(base, choices)
    if explicit:
        papers = {name: s.default for name, s in FIELDS.items() if name not in ("game", "preset")}
        base = papers | base
    stated = base | choices
    if "game" not in stated and (out is None or not saved_settings(Path(out))):
        raise UserError("Name a game, such as pong. `dueling list` shows them all.")
    folder = Path(out) if out is not None else Path("runs", _default_name(stated))
    return settings_for(folder, choices, base), folder


def settings_for(
    folder: Path, choices: Mapping[str, Any], base: Mapping[str, Any] | None = None
) -> Settings:
    """The settings to train with in `folder`, which must be new or hold a run of this recipe.

    What `choices` and `base` leave unsaid comes from that run, so a preset that has changed since
    the run began does not matter.
    """
    saved, choices, base = saved_settings(folder), parse_choices(choices), dict(base or {})
    if any(name in base for name in _BUDGET):
        base = dict.fromkeys(_BUDGET) | base
    if not saved and (source := (base | choices).get("start_from")):
        base = architecture_of(str(source)) | base
    settings = make_settings(choices, saved | base)
    check_owner(folder, settings)
    for role, name in plugins_in(settings.in_effect()).items():
        find_plugin(role, name)
    return settings


def _check_overrides(config: Mapping[str, Any], choices: Mapping[str, Any]) -> None:
    """Refuse a flag that would bring defaults of its own, which the config would then hide."""
    if config and choices.get("preset", config.get("preset")) != config.get("preset"):
        raise UserError("A config already holds every setting. Give --config or --preset.")
    agents = {str(source["agent"]) for source in (config, choices) if "agent" in source}
    learners = {AGENT_KINDS[agent].learner for agent in agents if agent in AGENT_KINDS}
    if len(agents) > 1 and "actor-critic" in learners:
        raise UserError(
            f"The config holds the settings of {config['agent']}, which do not suit "
            f"{choices['agent']}. Leave out --config or --agent."
        )


def _default_name(stated: Mapping[str, Any]) -> str:
    game, agent = stated["game"], stated.get("agent", Settings.agent)
    own = plugins_in(stated).values()
    seed = f"seed{stated.get('seed', Settings.seed)}"
    return "-".join(map(str, [game, agent, *own, stated.get("preset", DEFAULT_PRESET), seed]))
