"""The subcommands that show where agents look. Each is a thin call."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import tyro

import analysis
import repro
from analysis.maps.methods import METHODS
from repro.commands.flags import Count, OptionalCount
from repro.system.errors import UserError

OneAgent = Annotated[str, tyro.conf.arg(metavar="AGENT")]
Agents = Annotated[list[str], tyro.conf.arg(metavar="AGENT [AGENT ...]")]
MethodName = Annotated[str, tyro.conf.arg(metavar="{" + ",".join(METHODS) + "}")]
PaletteName = Literal["red", "paper", "colourblind"]
Edits = tuple[str, ...]


def saliency(
    agents: Agents,
    /,
    out: Path,
    method: MethodName = "jacobian",
    steps: Count = 450,
    start: Count = 0,
    centre_on_stakes: bool = False,
    search_steps: Count = 700,
    stakes_every: OptionalCount = None,
    seed: int = 0,
    action: str | None = None,
    versus: str | None = None,
    layer: str | None = None,
    palette: PaletteName = "red",
    strength: float = 1.0,
    device: str = "auto",
) -> None:
    """Film where the value and the advantage stream look.

    Args:
        agents: Shipped names, checkpoint files or run folders. The first agent plays, and each
            gets a row of panels on the same frames.
        out: An .mp4 or .gif video, an .html explorer, or an .npz for `dueling render`.
        method: How the maps are made. An .html or .npz may hold several, as in jacobian,objects.
            none gives a plain video of the game.
        steps: The length of the clip, at 15 steps a second. A new episode follows one that ends.
        start: How many steps are played before the clip begins.
        centre_on_stakes: Move the clip so that its middle is the step at which the choice of
            action matters most.
        search_steps: How many steps from --start are searched for that step.
        stakes_every: Measure the stakes for the explorer at one step in this many, or with 0 not
            at all. The default is 4 for an .html or .npz.
        seed: The same seed gives the same play.
        action: Explain this action, such as LEFT, instead of the best one.
        versus: Explain why that action is chosen rather than this one.
        layer: The layer that gradcam reads, as named_modules() names it. By default, the last
            feature map.
        palette: The colours: red on grey, the paper's own channels, or yellow on dark grey.
        strength: Multiplies the overlay. 0 hides it, and 2 brings out faint parts.
        device: A torch device. auto takes CUDA where there is one.
    """
    options = dict(locals())
    options["agents"] = [repro.load_agent(agent, device) for agent in agents]
    del options["device"]
    print(analysis.saliency_video(**options, progress=True))


def render(
    recording: Annotated[Path, tyro.conf.arg(metavar="RECORDING")],
    /,
    out: Path,
    method: str | None = None,
    start: OptionalCount = None,
    steps: OptionalCount = None,
    palette: PaletteName = "red",
    strength: float = 1.0,
) -> None:
    """Draw a saved recording again, or a part of it. This needs no agent.

    Args:
        recording: An .npz from `dueling saliency`.
        out: An .mp4 or .gif video, or an .html explorer.
        method: Which of the recording's methods a video shows. The default is the first, and none
            gives a plain video of the game.
        start: The first step to draw, counted as the video shows it.
        steps: How many steps to draw. The default is all that follow.
        palette: The colours: red on grey, the paper's own channels, or yellow on dark grey.
        strength: Multiplies the overlay. 0 hides it, and 2 brings out faint parts.
    """
    print(analysis.render(**locals(), progress=True))


def figure(
    agent: OneAgent,
    /,
    out: Path,
    method: MethodName = "jacobian",
    at: tuple[Count, ...] = (),
    steps: Count = 700,
    seed: int = 0,
    action: str | None = None,
    versus: str | None = None,
    layer: str | None = None,
    labels: tuple[str, ...] = (),
    landscape: bool = False,
    palette: PaletteName = "red",
    strength: float = 1.0,
    snapshots: bool = False,
    device: str = "auto",
) -> None:
    """Draw the lecture notes' figure: value beside advantage, at a calm and a pressing moment.

    Args:
        agent: A shipped name, a checkpoint file or a run folder.
        out: A .png or .pdf.
        method: How the maps are made. Several stand side by side, as in jacobian,objects.
        at: Show these steps instead, counted as in a video with the same seed.
        steps: How many steps of play the moments are chosen from.
        seed: The same seed gives the same play.
        action: Explain this action, such as LEFT, instead of the best one.
        versus: Explain why that action is chosen rather than this one.
        layer: The layer that gradcam reads, as named_modules() names it. By default, the last
            feature map.
        labels: Your own name for each moment.
        landscape: Put the moments side by side, to fit a slide.
        palette: The colours: red on grey, the paper's own channels, or yellow on dark grey.
        strength: Multiplies the overlay. 0 hides it, and 2 brings out faint parts.
        snapshots: Show one moment to each of the snapshots in a run folder.
        device: A torch device. auto takes CUDA where there is one.
    """
    print(analysis.figure(**locals(), progress=True))


def what_if(
    agent: OneAgent,
    /,
    at: Count,
    out: Path,
    ram: Annotated[Edits, tyro.conf.arg(metavar="BYTE=VALUE ...")] = (),
    erase: Annotated[Edits, tyro.conf.arg(metavar="X,Y,W,H ...")] = (),
    paste: Annotated[Edits, tyro.conf.arg(metavar="X,Y,W,H,TO_X,TO_Y ...")] = (),
    remove_car: Annotated[Edits, tyro.conf.arg(metavar="SLOT ...")] = (),
    remove_all_cars: bool = False,
    score: int | None = None,
    odometer: int | None = None,
    method: MethodName = "jacobian",
    seed: int = 0,
    action: str | None = None,
    versus: str | None = None,
    layer: str | None = None,
    palette: PaletteName = "red",
    strength: float = 1.0,
    device: str = "auto",
) -> None:
    """Edit one step of play, and show how the value, the advantages and the maps change.

    Args:
        agent: A shipped name, a checkpoint file or a run folder.
        at: The step, counted as in a video with the same seed.
        out: A .png or .pdf.
        ram: Set these bytes of the console's RAM, which are numbered from 0 to 127.
        erase: Fill these rectangles of the screen with the colour around them. The picture's axes
            show the pixels.
        paste: Copy these rectangles of the screen to another place, before any is erased.
        remove_car: In Enduro, remove the cars in these slots, from 0 (beside the player) to 6 (at
            the horizon).
        remove_all_cars: In Enduro, empty the road.
        score: In Enduro, show this number of cars left to pass.
        odometer: In Enduro, show this distance.
        method: How the maps are made.
        seed: The same seed gives the same play.
        action: Explain this action, such as LEFT, instead of the best one.
        versus: Explain why that action is chosen rather than this one.
        layer: The layer that gradcam reads, as named_modules() names it. By default, the last
            feature map.
        palette: The colours: red on grey, the paper's own channels, or yellow on dark grey.
        strength: Multiplies the overlay. 0 hides it, and 2 brings out faint parts.
        device: A torch device. auto takes CUDA where there is one.
    """
    options = dict(locals())
    options["ram"] = dict(_numbers("--ram", ram, "BYTE=VALUE"))  # type: ignore[arg-type]
    options["erase"] = _numbers("--erase", erase, "X,Y,W,H")
    options["paste"] = _numbers("--paste", paste, "X,Y,W,H,TO_X,TO_Y")
    options["remove_car"] = _numbers("--remove-car", remove_car, "SLOT")
    result = analysis.what_if(**options, progress=True)
    print(result.path, result.summary, sep="\n")


def _numbers(flag: str, given: Edits, form: str) -> list[list[int]]:
    """Each word's numbers, which may be hexadecimal, as RAM maps usually are."""
    pattern = re.sub(r"[A-Z_]+", r"(0[xX][0-9a-fA-F]+|[0-9]{1,9})", form)
    found = []
    for word in given:
        if not (match := re.fullmatch(pattern, word.replace(" ", ""))):
            raise UserError(f"{flag} takes {form} in whole numbers, not {word!r}.")
        found.append([int(part, 16 if "x" in part.lower() else 10) for part in match.groups()])
    return found


def attention(
    agents: Agents,
    /,
    out: Path,
    episodes: Annotated[Count, tyro.conf.arg(aliases=["--games"])] = 10,
    states: Count = 60,
    method: MethodName = "jacobian",
    every: Count = 4,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Measure how strong each stream's map is when much is at stake, and when little is.

    In Enduro, this also measures the effect of removing cars and of changing the score.

    Args:
        agents: Agents of one game. Each plays its own episodes.
        out: A folder for attention.png and attention.csv.
        episodes: How many whole episodes each agent plays.
        states: At how many steps of each episode the stakes are measured.
        method: How the maps are made.
        every: Make a map at one step in this many.
        seed: The same seed gives the same play.
        device: A torch device. auto takes CUDA where there is one.
    """
    options = dict(locals())
    options["agents"] = [repro.load_agent(agent, device) for agent in agents]
    del options["device"]
    print(analysis.attention(**options, progress=True))


def audit(
    agent: OneAgent,
    /,
    out: Path,
    methods: str = ",".join(METHODS),
    states: Count = 32,
    steps: Count = 3000,
    seed: int = 0,
    device: str = "auto",
) -> None:
    """Test how far each saliency method can be trusted on an agent.

    Args:
        agent: A shipped name, a checkpoint file or a run folder.
        out: A folder for report.html, its plots and its CSV files.
        methods: The methods to test, with commas between them.
        states: How many observations they are tested on.
        steps: How many steps of play those are drawn from.
        seed: The same seed gives the same play, fills and scrambled weights.
        device: A torch device. auto takes CUDA where there is one.
    """
    loaded = repro.load_agent(agent, device)
    result = analysis.audit(
        loaded, out, methods=methods, states=states, steps=steps, seed=seed, progress=True
    )
    print(result.page, result.conclusion, sep="\n")


COMMANDS: dict[str, Callable[..., Any]] = {
    "saliency": saliency,
    "render": render,
    "figure": figure,
    "what-if": what_if,
    "attention": attention,
    "audit": audit,
}
