"""Which game a name means, and the rules that it is played by."""

import difflib
import logging
import re
from dataclasses import dataclass, fields
from functools import cache
from typing import Any

from repro.atari.preprocessing import PREPROCESSING
from repro.system.counts import plain_value
from repro.system.errors import UserError, check_types, require_at_least

FRAMES_PER_STEP = 4
STEPS_PER_SECOND = 60 // FRAMES_PER_STEP
STACK = 4
SIDE = 84
OBSERVATION_SHAPE = (STACK, SIDE, SIDE)

_TWO_PLAYER_ONLY = {"combat", "joust", "maze_craze", "warlords"}
_GYMNASIUM_ID = re.compile(r"(?:ale/)?(.*?)((?:noframeskip|deterministic)?-v\d+)?", re.I | re.S)

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Game:
    """An ALE game with everything that shapes what an agent sees and may do."""

    name: str
    sticky_actions: float = 0.0
    max_noops: int = 30
    max_episode_frames: int = 108_000
    full_action_space: bool = False
    mode: int | None = None  # the cartridge's variation and difficulty switch; None is its default
    difficulty: int | None = None
    # What other libraries' wrappers do, for the agents that they trained.
    fire_at_start: bool = False  # FIRE is pressed for the agent, where the game has it
    repeat_first_frame: bool = False  # a new stack repeats its first frame instead of zeros
    restart_each_life: bool = False  # each life begins as if it were an episode of its own
    preprocessing: str = "ale"  # whose wrappers are followed: a key of `PREPROCESSING`

    def __post_init__(self) -> None:
        if self.name not in game_names():
            raise UserError(f"Unknown game {self.name!r}. `dueling list` shows the games.")
        if self.preprocessing not in PREPROCESSING:
            raise UserError(
                f"Unknown preprocessing {self.preprocessing!r}. "
                f"Choose from {', '.join(PREPROCESSING)}."
            )
        if not 0 <= self.sticky_actions < 1:
            raise UserError(f"sticky_actions must be in [0, 1), not {self.sticky_actions}.")
        if not 0 <= self.max_noops <= 10_000:
            raise UserError(f"max_noops must be from 0 to 10000, not {self.max_noops}.")
        require_at_least(2 * FRAMES_PER_STEP, max_episode_frames=self.max_episode_frames)
        if self.max_episode_frames > 10**9:
            raise UserError("max_episode_frames must be at most 1e9.")

    @property
    def title(self) -> str:
        return game_title(self.name)

    @property
    def needs_plain_emulator(self) -> bool:
        """Whether it has a rule that `Emulator` follows and ale-py's own vector env cannot."""
        switched = self.mode is not None or self.difficulty is not None
        wrapped = self.fire_at_start or self.repeat_first_frame or self.restart_each_life
        return switched or wrapped or self.preprocessing != "ale"


def make_game(spelling: str, **rules: Any) -> Game:
    """A game under a user's `rules`. Those not given are as their `preprocessing` usually has."""
    known = [field.name for field in fields(Game)[1:]]
    if unknown := sorted(set(rules) - set(known)):
        raise UserError(f"Unknown option {unknown[0]}. A game's rules are {', '.join(known)}.")
    rules = {name: plain_value(v) for name, v in rules.items()}
    given = Game(resolve_game(spelling), **rules)
    check_types(given)
    usual: dict[str, Any] = dict.fromkeys(PREPROCESSING[given.preprocessing].usual, True)
    return Game(given.name, **usual | rules)


def game_title(name: str) -> str:
    return name.replace("_", " ").title()


@cache
def game_names() -> tuple[str, ...]:
    """The name, in ALE, of every game for one player."""
    from ale_py import roms

    return tuple(sorted(set(roms.get_all_rom_ids()) - _TWO_PLAYER_ONLY))


def resolve_game(spelling: str) -> str:
    """The ROM id for `space_invaders`, `SpaceInvaders`, `ALE/SpaceInvaders-v5` and the like."""
    match = _GYMNASIUM_ID.fullmatch(spelling.strip())
    assert match is not None  # every part of the pattern is optional
    names = {_squash(name): name for name in game_names()}
    key = _squash(match[1])
    if key in map(_squash, _TWO_PLAYER_ONLY):
        raise UserError(f"{spelling!r} needs two players. `dueling list` shows the games for one.")
    if key not in names:
        near = [names[close] for close in difflib.get_close_matches(key, names)]
        hint = f"Did you mean {' or '.join(near)}? " if near else ""
        raise UserError(f"Unknown game {spelling!r}. {hint}`dueling list` shows them all.")
    if match[2]:
        log.warning(
            "%s picks only the game, %s. A step is 4 frames, and actions are sticky only as "
            "--sticky-actions says (default 0).",
            spelling,
            names[key],
        )
    return names[key]


def _squash(name: str) -> str:
    return re.sub(r"[\s_.'*-]", "", name).lower()
