"""A run's card: the command that trains it, and its last evaluation."""

import shlex
from pathlib import Path

from repro.agents import run_files
from repro.config.plugins import plugins_in
from repro.config.settings import Settings, flag_for
from repro.evaluation import Evaluation


def write_card(
    path: Path, settings: Settings, evaluation: Evaluation, sticky: Evaluation | None = None
) -> None:
    command = training_command(settings, evaluation.frames_trained)
    card = {"command": command, "evaluation": evaluation.as_dict()}
    run_files.write_json(path, card | ({"sticky_evaluation": sticky.as_dict()} if sticky else {}))


def training_command(settings: Settings, frames: int) -> str:
    """It names the whole recipe, so that it trains the same run after any default has changed."""
    stated = settings.recipe() | {"precision": settings.precision, "frames": frames}
    words = ["dueling", "train", str(stated.pop("game")), "--explicit"]
    for name, value in stated.items():
        if isinstance(value, bool):
            words.append(flag_for(name if value else f"no_{name}"))
        elif value is not None:
            words += [flag_for(name), str(value)]
    return shlex.join(words + ["--plugin", "FILE.py"] * bool(plugins_in(stated)))
