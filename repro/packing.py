"""A small copy of a run, to share or to ship."""

import shlex
from dataclasses import fields
from pathlib import Path

from repro import runs
from repro.checkpoints import load_agent, save_agent
from repro.errors import UserError
from repro.evaluation import evaluate
from repro.files import write_bytes
from repro.run_folder import read_config
from repro.settings import Settings, make_settings


def pack(run: str | Path, out: str | Path, *, progress: bool = False) -> Path:
    """Copy a run's latest weights as float16, its settings and its curves.

    The card gives the command that trains the same run, and 30 games played from the new file.
    """
    run, out = runs.locate(run), Path(out)
    if not run.is_dir():
        raise UserError(f"{run} is a file. Give a run folder.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is not an empty folder. Choose another --out.")
    agent, settings = load_agent(run), make_settings(read_config(run))
    save_agent(agent, out / runs.LATEST, half=True)
    for name in (runs.CONFIG, runs.EPISODES):
        write_bytes(out / name, (run / name).read_bytes())
    evaluation = evaluate(out, progress=progress)
    command = training_command(settings, agent.frames)
    runs.write_json(out / runs.CARD, {"command": command, "evaluation": evaluation.as_dict()})
    return out


def training_command(settings: Settings, frames: int) -> str:
    chosen = {"agent": settings.agent, "preset": settings.preset, "seed": settings.seed}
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
