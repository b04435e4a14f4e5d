"""Starting a new run from a checkpoint's weights."""

from dataclasses import asdict

from repro.agents.checkpoints import load_agent
from repro.learners import Learner
from repro.system.errors import UserError


def start_from_checkpoint(learner: Learner) -> None:
    """The optimiser, the replay and the schedules start anew."""
    source = str(learner.settings.start_from)
    theirs = load_agent(source, "cpu").network
    found, wanted = asdict(theirs.architecture), asdict(learner.network.architecture)
    differences = [
        f"{name} {found[name]} (this run has {value})"
        for name, value in wanted.items()
        if found[name] != value
    ]
    if differences:
        raise UserError(
            f"The network of {source} does not fit: it has {', '.join(differences)}. Choose the "
            "same agent and network, and a game with as many actions."
        )
    learner.start_from(theirs.state_dict())
