"""Commands on a small and a ten-times input, on a game that nothing was tuned on."""

import io
import subprocess
import sys
import tempfile
import time
from contextlib import chdir, redirect_stderr, redirect_stdout, suppress

import psutil

import dueling

# In order, since later ones use what earlier ones wrote. {n} is the size, and {out} a new name.
_COMMANDS = [
    ("--help", 1),
    ("list", 1),
    ("train ms_pacman --frames {n} --eval-episodes 0 --out {out}", 24_000),
    ("evaluate train-small --episodes {n}", 3),
    ("saliency train-small --steps {n} --out {out}.mp4", 200),
    ("saliency train-small --steps {n} --out {out}.gif", 20),
    ("saliency train-small --steps {n} --out {out}.html", 90),
    ("saliency train-small --steps {n} --out {n}.npz", 200),
    ("render {n}.npz --out {out}.mp4", 200),
    ("figure train-small --steps {n} --out {out}.png", 700),
    ("audit train-small --methods jacobian --steps 300 --states {n} --out {out}", 4),
    ("advantage train-small --horizon 20 --rollouts 4 --states {n} --out {out}", 3),
    ("corridor --iterations {n} --out {out}", 100),
]


def _as_a_command(arguments: list[str]) -> tuple[float, int]:
    """Seconds, and the most memory seen in bytes."""
    started, peak = time.perf_counter(), 0
    command = [sys.executable, dueling.__file__, *arguments]
    with psutil.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        while process.poll() is None:
            with suppress(psutil.NoSuchProcess):
                peak = max(peak, process.memory_info().rss)
            time.sleep(0.02)
        if process.wait():
            raise RuntimeError(f"dueling {' '.join(arguments)} failed.")
    return time.perf_counter() - started, peak


def _from_python(arguments: list[str]) -> float:
    started = time.perf_counter()
    with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()), suppress(SystemExit):
        dueling.main(arguments)
    return time.perf_counter() - started


def run(_: float) -> None:
    print("Each command: small from Python, small, and ten times the size")
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        for pattern, size in _COMMANDS:
            name = pattern.split()[0]
            small, again, large = (
                pattern.format(n=n, out=f"{name}-{label}").split()
                for n, label in ((size, "small"), (size, "again"), (10 * size, "large"))
            )
            timed = [_as_a_command(words) for words in ([small, large] if size > 1 else [small])]
            cells = "".join(f"{seconds:7.1f} s{peak / 1e6:6.0f} MB" for seconds, peak in timed)
            print(f"  {_from_python(again):5.1f} s{cells:<36}  {' '.join(small)}", flush=True)
