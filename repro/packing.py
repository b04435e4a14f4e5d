"""A small copy of a run, to share or to ship."""

from pathlib import Path

from repro import runs
from repro.cards import write_card
from repro.checkpoints import load_agent, save_agent
from repro.errors import UserError
from repro.evaluation import evaluate
from repro.files import write_bytes
from repro.presets import make_settings
from repro.run_folder import read_config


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
    write_card(out, settings, evaluate(out, progress=progress))
    return out
