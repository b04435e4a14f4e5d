"""Every command and its function, on a small and a ten-times input.

The game is one that nothing was tuned on, but for `attention`, which does most on Enduro.
"""

import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import chdir, suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import psutil
import torch

import analysis
import dueling
import repro
from repro.agents import run_files
from repro.agents.sources import locate
from repro.networks import FEATURES

GAME, RUN = "ms_pacman", "train-small"


class Case(NamedTuple):
    command: str  # {n} is the size, and {out} a new name
    size: int
    function: Callable[[int, str], object]  # the same from Python
    make_input: Callable[[int], object] = lambda n: None


def _many_runs(count: int) -> None:
    """Copies of a shipped run that differ in their seed."""
    for seed in range(count):
        folder = shutil.copytree(locate("pong-dueling"), Path(f"runs{count}", str(seed)))
        run_files.write_json(
            folder / run_files.CONFIG,
            run_files.read_json(folder / run_files.CONFIG) | {"seed": seed},
        )


def _long_run(games: int) -> None:
    folder = shutil.copytree(RUN, Path(f"run{games}"))
    rows = [run_files.Score(2000 * game, game, game % 1000) for game in range(games)]
    run_files.write_scores(folder / run_files.EPISODES, rows)


def _foreign_file(width: int) -> None:
    shapes = {0: (32, 4, 8, 8), 2: (64, 32, 4, 4), 4: (64, 64, 3, 3), 7: (width, FEATURES)}
    tensors = {}
    for layer, shape in (shapes | {9: (9, width)}).items():
        tensors[f"network.{layer}.weight"] = torch.randn(shape) / 100
        tensors[f"network.{layer}.bias"] = torch.zeros(shape[0])
    torch.save(tensors, f"{width}.cleanrl_model")


def _short_enduro(frames: int) -> None:
    agent = repro.load_agent("enduro-dueling")
    game = replace(agent.game, max_episode_frames=frames)
    repro.save_agent(replace(agent, game=game), f"enduro{frames}.safetensors")


def _import(width: int, out: str) -> None:
    repro.save_agent(repro.import_agent(f"{width}.cleanrl_model", GAME), f"{out}.safetensors")
    repro.evaluate(f"{out}.safetensors", 1)


def _sweep(frames: int, out: str) -> None:
    done = repro.sweep([GAME], ["dueling", "dqn"], [0], out, frames=frames, eval_episodes=2)
    analysis.compare(done, Path(out, "comparison"))


def _video(kind: str, steps: int) -> Case:
    return Case(
        f"saliency {RUN} --steps {{n}} --out {{out}}.{kind}",
        steps,
        lambda n, out: analysis.saliency_video(RUN, f"{out}.{kind}", steps=n),
    )


# In order, since later ones use what earlier ones wrote.
CASES = [
    Case("--help", 1, lambda n, out: None),
    Case("list", 1, lambda n, out: repro.shipped_agents()),
    Case(
        f"train {GAME} --frames {{n}} --eval-episodes 0 --out {{out}}",
        24_000,
        lambda n, out: repro.train(GAME, out, frames=n, eval_episodes=0),
    ),
    Case(f"evaluate {RUN} --episodes {{n}}", 3, lambda n, out: repro.evaluate(RUN, n)),
    _video("mp4", 200),
    _video("gif", 20),
    _video("html", 90),
    Case(
        f"saliency {RUN} --steps {{n}} --out {{n}}.npz",
        200,
        lambda n, out: analysis.saliency_video(RUN, f"{out}.npz", steps=n),
    ),
    Case(
        "render {n}.npz --out {out}.mp4",
        200,
        lambda n, out: analysis.render(f"{n}.npz", f"{out}.mp4"),
    ),
    Case(
        f"figure {RUN} --steps {{n}} --out {{out}}.png",
        700,
        lambda n, out: analysis.figure(RUN, f"{out}.png", steps=n),
    ),
    Case(
        f"audit {RUN} --methods jacobian --steps 300 --states {{n}} --out {{out}}",
        4,
        lambda n, out: analysis.audit(RUN, out, methods="jacobian", steps=300, states=n),
    ),
    Case(
        f"advantage {RUN} --horizon 20 --rollouts 4 --states {{n}} --out {{out}}",
        3,
        lambda n, out: analysis.advantage(RUN, out, horizon=20, rollouts=4, states=n),
    ),
    Case(
        "attention enduro{n}.safetensors --episodes 2 --out {out}",
        1000,
        lambda n, out: analysis.attention(f"enduro{n}.safetensors", out, episodes=2),
        _short_enduro,
    ),
    Case(
        "corridor --iterations {n} --out {out}",
        100,
        lambda n, out: analysis.corridor(out, iterations=n),
    ),
    Case(
        "compare runs{n} --out {out}",
        10,
        lambda n, out: analysis.compare(f"runs{n}", out),
        _many_runs,
    ),
    Case(
        f"sweep --games {GAME} --agents dueling dqn --seeds 0 --eval-episodes 2 "
        "--frames {n} --out {out}",
        8000,
        _sweep,
    ),
    Case("pack run{n} --out {out}", 10_000, lambda n, out: repro.pack(f"run{n}", out), _long_run),
    Case(
        f"import {{n}}.cleanrl_model --game {GAME} --out {{out}}.safetensors",
        512,
        _import,
        _foreign_file,
    ),
]


def _as_a_command(arguments: list[str]) -> tuple[float, int]:
    """Seconds, and the most memory seen in bytes, that of child processes included."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, dueling.__file__, *arguments]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                family = [process, *process.children()]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            time.sleep(0.05)
        if process.wait():
            raise RuntimeError(f"dueling {' '.join(arguments)} failed.")
    return time.perf_counter() - started, peak


def run(_: float) -> None:
    print("Small from Python, small as a command, and ten times the size as a command")
    for package in (repro, analysis):  # they load on first use
        for name in dir(package):
            getattr(package, name)
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for pattern, size, function, make_input in CASES:
            name, cells = pattern.split()[0], ""
            for label, n in {"small": size, "large": 10 * size}.items():
                if label == "small" or size > 1:
                    make_input(n)
                    words = pattern.format(n=n, out=f"{name}-{label}").split()
                    seconds, peak = _as_a_command(words)
                    cells += f"{seconds:7.1f} s{peak / 1e6:6.0f} MB"
            started = time.perf_counter()
            function(size, f"{name}-python")
            seconds = time.perf_counter() - started
            print(f"  {seconds:5.1f} s{cells:<36}  {pattern.format(n=size, out='OUT')}", flush=True)
