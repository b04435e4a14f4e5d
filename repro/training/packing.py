"""A small copy of a run, to share or to ship."""

from dataclasses import replace
from pathlib import Path

from repro.agents import run_files
from repro.agents.checkpoints import load_agent, save_agent
from repro.agents.run_files import Score
from repro.agents.sources import locate
from repro.config.plugins import takes_plugin
from repro.config.presets import make_settings
from repro.evaluation import Evaluation, evaluate
from repro.importing.hub_cards import HUB_CARD, hub_card
from repro.system.errors import UserError
from repro.system.files import atomic_folder, write_bytes, write_text
from repro.training.model_cards import training_command, write_card
from repro.training.ownership import read_config

_STICKY_ACTIONS = 0.25  # as Machado et al. (2018) recommend


@takes_plugin
def pack(run: str | Path, out: str | Path, *, int8: bool = False, progress: bool = False) -> Path:
    """Copy a run's latest weights as float16, with its settings and its curves.

    The card gives the command that trains the same run, and 30 episodes played from the new file.
    A run without sticky actions plays 30 more with them. README.md says the same as a model card,
    so the folder can go to the Hugging Face Hub as it is. `int8` halves the file again.
    """
    run, out = locate(run), Path(out)
    if not run.is_dir():
        raise UserError(f"{run} is a file. Give a run folder.")
    agent, settings = load_agent(run), make_settings({}, read_config(run))
    with atomic_folder(out) as scratch:
        save_agent(agent, scratch / run_files.LATEST, half=True, int8=int8)
        for name in (run_files.CONFIG, run_files.EPISODES):
            write_bytes(scratch / name, (run / name).read_bytes())
        packed = replace(load_agent(scratch), name=agent.name)
        result = evaluate(packed, progress=progress)
        sticky = None
        if not settings.sticky_actions:
            sticky = evaluate(packed, sticky_actions=_STICKY_ACTIONS, progress=progress)
        write_card(scratch / run_files.CARD, settings, result, sticky)
        command = training_command(settings, result.frames_trained)
        write_text(scratch / HUB_CARD, hub_card(packed, result, sticky, command))
        if (run / run_files.EVALUATIONS).is_file():
            _copy_evaluations(run, scratch, result)
    return out


def _copy_evaluations(run: Path, packed: Path, last: Evaluation) -> None:
    """The run's evaluation curve, ending in the episodes of the packed weights."""
    rows = run_files.read_scores(run / run_files.EVALUATIONS)
    times = [row.seconds for row in rows + run_files.read_scores(run / run_files.EPISODES)]
    rows = [row for row in rows if row.frames < last.frames_trained]
    rows += [Score(last.frames_trained, max(times, default=0.0), score) for score in last.scores]
    run_files.write_scores(packed / run_files.EVALUATIONS, rows)
