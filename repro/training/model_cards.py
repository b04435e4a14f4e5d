"""A run's card: the command that trains it, and its last evaluation."""

import shlex
from dataclasses import fields
from pathlib import Path

from repro.agents import run_files
from repro.config.presets import make_settings
from repro.config.settings import Settings
from repro.evaluation import Evaluation


def write_card(folder: Path, settings: Settings, evaluation: Evaluation) -> None:
    command = training_command(settings, evaluation.frames_trained)
    run_files.write_json(
        folder / run_files.CARD, {"command": command, "evaluation": evaluation.as_dict()}
    )


def training_command(settings: Settings, frames: int) -> str:
    chosen = {"agent": settings.agent, "preset": settings.preset, "seed": settings.seed}
    chosen |= {"prioritized": True} if settings.prioritized else {}
    preset = make_settings({"game": settings.game, **chosen})
    for name in (setting.name for setting in fields(Settings)):
        learned_with = name in settings.recipe() or name == "precision"
        if learned_with and getattr(settings, name) != getattr(preset, name):
            chosen[name] = getattr(settings, name)
    words = ["dueling", "train", settings.game]
    for name, value in {**chosen, "frames": frames}.items():
        flag = name.replace("_", "-")
        if isinstance(value, bool):
            words.append(f"--{flag}" if value else f"--no-{flag}")
        else:
            words += [f"--{flag}", str(value)]
    return shlex.join(words)
