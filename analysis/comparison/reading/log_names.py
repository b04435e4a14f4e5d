"""What the names in and around another library's log tell: its game, its seed and its agent."""

import re
from pathlib import Path
from typing import Any

from repro.atari.games import resolve_game
from repro.system.errors import UserError

FOLDER = "folder"  # stands in for the recipe of a log that records no settings

_ENV_ID = re.compile(r"(?:ALE[/-])?([A-Z][A-Za-z0-9]*?)((?:NoFrameskip|Deterministic)?-v\d+)")
_SEED = re.compile(r"(?<![a-z])(?:seed[-_=]?|s)(\d+)(?![\d.])", re.I)
_RUN_NUMBER = re.compile(r"(?<![a-z])run[-_]?\d+|_\d+$|^\d+$", re.I)


def env_of(recorded: str | None, place: Path, game: str | None) -> tuple[str, str]:
    """A log's game, and the rest of its Gymnasium id, such as NoFrameskip-v4, if that is known."""
    if recorded and recorded != "None":
        match = _ENV_ID.fullmatch(recorded.rpartition(":")[2])
        try:
            return resolve_game(match[1] if match else recorded), match[2] if match else ""
        except UserError as error:
            raise UserError(f"It is a log of {recorded}, which is no Atari game.") from error
    for part in reversed(place.absolute().parts):
        if match := _ENV_ID.search(part):
            try:
                return resolve_game(match[1]), match[2]
            except UserError:
                continue  # a folder such as Results-v2
    if game is None:
        raise UserError("The log does not name its game. Give it with --game.")
    return game, ""


def seed_of(place: Path) -> int | None:
    match = _SEED.search(place.name)
    return int(match[1]) if match else None


def recipe_by_name(place: Path, library: str, game: str) -> dict[str, Any]:
    """Logs whose paths differ only in the game and in a seed or run number are one agent's."""
    title = re.compile(rf"(?<![a-z]){game.replace('_', '_?')}(?![a-z])", re.I)
    parts = list(place.absolute().parts)
    numbered = False
    for index in reversed(range(1, len(parts))):
        part = title.sub("", _ENV_ID.sub("", parts[index]))
        # Only the innermost number counts runs: in lr_1/seed0, the 1 tells two agents apart.
        for pattern in (_SEED, _RUN_NUMBER):
            if not numbered:
                part, found = pattern.subn("", part)
                numbered = found > 0
        parts[index] = part.strip("-_. ")
    kept = Path(*filter(None, parts))
    return {"agent": f"{library} {kept.name}".strip(), FOLDER: kept}
