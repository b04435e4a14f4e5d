"""A small copy of a run, to share or to ship."""

from pathlib import Path

from repro.agents import run_files
from repro.agents.checkpoints import load_agent, save_agent
from repro.agents.sources import locate
from repro.config.presets import make_settings
from repro.evaluation import evaluate
from repro.system.errors import UserError
from repro.system.files import write_bytes
from repro.training.model_cards import write_card
from repro.training.ownership import read_config


def pack(run: str | Path, out: str | Path, *, progress: bool = False) -> Path:
    """Copy a run's latest weights as float16, its settings and its curves.

    The card gives the command that trains the same run, and 30 games played from the new file.
    """
    run, out = locate(run), Path(out)
    if not run.is_dir():
        raise UserError(f"{run} is a file. Give a run folder.")
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise UserError(f"{out} is not an empty folder. Choose another --out.")
    agent, settings = load_agent(run), make_settings(read_config(run))
    save_agent(agent, out / run_files.LATEST, half=True)
    for name in (run_files.CONFIG, run_files.EPISODES):
        write_bytes(out / name, (run / name).read_bytes())
    write_card(out, settings, evaluate(out, progress=progress))
    return out
