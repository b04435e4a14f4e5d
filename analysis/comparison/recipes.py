"""What a recipe means, in words and in weights, and the ways in which recipes differ."""

from collections.abc import Mapping, Sequence
from typing import Any

from repro.config.kinds import AGENT_KINDS
from repro.config.settings import FIELDS
from repro.scores import action_count

Recipe = Mapping[str, Any]

# The rules of the game. Scores under different rules do not measure the same thing.
PROTOCOL = (
    "sticky_actions",
    "max_noops",
    "max_episode_frames",
    "full_action_space",
    "mode",
    "difficulty",
)

_DOUBLE = "Double DQN's"
_METHODS = {
    "dueling": ("dueling DQN", _DOUBLE),
    "ddqn": ("Double DQN", _DOUBLE),
    "dqn": ("regular DQN", "Regular DQN's"),
    "a2c": ("advantage actor-critic", "Generalised advantage estimate"),
    "ppo": ("proximal policy optimisation", "Generalised advantage estimate, clipped update"),
}
_AGGREGATORS = {"mean": "Q = V + A − mean A", "max": "Q = V + A − max A", "naive": "Q = V + A"}
_ENCODER_WEIGHTS, _FEATURES = 77_984, 3136  # of the paper's three convolutions


def method(recipe: Recipe) -> tuple[str, str]:
    """The agent's full name, and the target that it learns towards."""
    return _METHODS.get(recipe["agent"], ("", "Unknown"))


def architecture(recipe: Recipe) -> str:
    if "stream_width" not in recipe:
        return "Unknown"
    width, heads = f"{recipe['stream_width']:,} units", _heads(recipe)
    if recipe.get("origin") == "":
        return "Your own module"
    streams = f"One stream of {width}" + ", with a policy and a critic" * (heads == "actor-critic")
    if heads == "dueling":
        rule = _AGGREGATORS.get(recipe["aggregator"], f"the {recipe['aggregator']} aggregator")
        streams = f"Value and advantage streams of {width} each, joined by {rule}"
    encoder = recipe.get("encoder", "nature")
    return streams + f", on the {encoder} encoder" * (encoder != "nature")


def _heads(recipe: Recipe) -> str:
    return recipe.get("heads") or AGENT_KINDS[recipe["agent"]].heads


def count_weights(game: str, recipe: Recipe) -> int | None:
    """Worked out, since a stored run may have no checkpoint. None for any other encoder."""
    if recipe.get("encoder", "nature") != "nature":
        return None
    width, heads = recipe["stream_width"], _heads(recipe)
    actions = action_count(game, recipe["full_action_space"])
    hidden = (_FEATURES + 1) * width * (2 if heads == "dueling" else 1)
    outputs = width * actions + (1 if recipe.get("shared_bias") else actions)
    return _ENCODER_WEIGHTS + hidden + outputs + (0 if heads == "single" else width + 1)


def differences(recipes: Sequence[Recipe]) -> list[str]:
    """The settings that have more than one value, among the recipes that have them."""
    names = dict.fromkeys(name for recipe in recipes for name in recipe)
    return [name for name in names if len({r[name] for r in recipes if name in r}) > 1]


def meaning(name: str) -> str:
    """What one of this toolkit's settings does, as its help says."""
    return FIELDS[name].metadata["help"] if name in FIELDS else ""


def in_words(value: Any) -> str:
    """A setting's value, as a label or a table shows it."""
    if isinstance(value, bool):
        return "on" if value else "off"
    return "none" if value is None else str(value)
