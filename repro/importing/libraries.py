"""An agent from a file that another library wrote."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from repro.agents.agent import Agent
from repro.atari.emulator import action_names
from repro.atari.games import FRAMES_PER_STEP, Game, make_game, resolve_game
from repro.importing.conversion import USUAL_SUPPORT, Converted, build
from repro.importing.formats import FORMATS
from repro.importing.modules import check_input_scale
from repro.importing.state_dicts import READABLE, Saved, read_saved
from repro.system.errors import UserError, require_at_least

USUAL_DISCOUNT = 0.99


def import_agent(
    file: str | Path,
    game: str,
    *,
    discount: float | None = None,
    seed: int | None = None,
    input_scale: float | None = None,
    support: tuple[float, float] | None = None,
    **rules: Any,
) -> Agent:
    """Read another library's file. `save_agent` then makes it a checkpoint.

    What is not given here is taken from the file, or else is what that library usually has.

    Args:
        file: The file that holds the weights.
        game: The game that it was trained on.
        discount: The γ that it was trained with.
        seed: The seed that it was trained with, by which a comparison tells runs apart.
        input_scale: What the library multiplied the pixels by, such as 1 or 1/255.
        support: The lowest and the highest return of a Rainbow's distribution.
        rules: Fields of `Game`, such as `sticky_actions=0.25` or `fire_at_start=False`.
    """
    path = Path(file)
    check_input_scale(input_scale)
    if seed is not None:
        require_at_least(0, seed=seed)
    found = _converted(read_saved(path))
    played = make_game(game, **{"preprocessing": found.preprocessing} | rules)
    _check_game(found, played, path)
    if support is not None:
        _check_support(support, found, path)
    input_scale = input_scale or found.input_scale
    if input_scale is None:
        raise UserError(
            f"{path} was trained on frames that a wrapper had scaled, and does not record how. If "
            "it only multiplied the pixels, give that factor with --input-scale."
        )
    with _refusing(path):
        network = build(found, float(input_scale), support or USUAL_SUPPORT)
    discounts = (discount, found.training.discount, USUAL_DISCOUNT)
    return Agent(
        network,
        played,
        kind=found.kind,
        discount=float(next(one for one in discounts if one is not None)),
        frames=FRAMES_PER_STEP * (found.training.steps or 0),
        name=path.stem,
        origin=found.origin,
        seed=found.training.seed if seed is None else int(seed),
    )


def _converted(saved: Saved) -> Converted:
    convert = next((convert for recognise, convert in FORMATS if recognise(saved)), None)
    if convert is None:
        names = ", ".join(list(saved.tensors)[:3])[:90]
        raise UserError(f"{saved.path} is a state dict of {names} and so on. {READABLE}")
    with _refusing(saved.path):
        found = convert(saved)
        if extra := saved.left_over():
            raise UserError(f"it holds {extra[0]}, which the {found.origin} network does not have")
    return found


@contextmanager
def _refusing(path: Path) -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise UserError(
            f"{path} cannot be imported, because {str(error).rstrip('.')}. A network that you can "
            "load in Python can go to repro.agent_from_module instead."
        ) from error


def _check_game(found: Converted, game: Game, path: Path) -> None:
    recorded, count = found.training.game, len(action_names(game))
    if recorded and resolve_game(recorded) != game.name:
        raise UserError(f"{path} was trained on {recorded}, not on {game.title}.")
    if found.action_count != count:
        hint = "Try --full-action-space." if found.action_count == 18 else "Is it for another game?"
        raise UserError(
            f"{path} is a {found.origin} agent with {found.action_count} outputs, but "
            f"{game.title} has {count} actions. {hint}"
        )


def _check_support(support: tuple[float, float], found: Converted, path: Path) -> None:
    if found.atoms == 1 or found.support is not None:
        raise UserError(f"{path} is a {found.origin} agent. Only a Rainbow needs a support.")
    if not (len(support) == 2 and -math.inf < support[0] < support[1] < math.inf):
        raise UserError("support must be the lowest return and then the highest, such as -10 10.")
