"""One run of a sweep, and doing many of them in local processes."""

import json
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Sequence
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import repro
from repro.config.plugins import files_for
from repro.config.settings import Settings
from repro.system.errors import UserError

POLL_SECONDS = 0.2


class Job(NamedTuple):
    settings: Settings
    folder: Path


# Whatever does the jobs yields each one as it ends, with its error if any, and None while it waits.
Endings = Generator[tuple[Job, str | None] | None, None, None]


def run_here(jobs: Sequence[Job], workers: int) -> Endings:
    """A process each, so that one that crashes or is killed takes no other with it."""
    errors: IO[bytes]
    waiting = list(reversed(jobs))
    running: dict[subprocess.Popen[bytes], tuple[Job, IO[bytes]]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                job, errors = waiting.pop(), TemporaryFile()  # noqa: SIM115
                choices = job.settings.in_effect()
                plugins = [str(path) for path in files_for(choices)]
                order = json.dumps(choices | {"out": str(job.folder), "plugin": plugins})
                command = [sys.executable, "-P", "-m", __name__, order]
                process = subprocess.Popen(command, stdin=subprocess.PIPE, stderr=errors)
                running[process] = job, errors
            time.sleep(POLL_SECONDS)
            yield None
            for process in [process for process in running if process.poll() is not None]:
                job, errors = running.pop(process)
                with errors, process:
                    errors.seek(0)
                    lines = errors.read().decode(errors="replace").strip().splitlines()
                told = lines[-1] if process.returncode == 1 and lines else None
                ended = f"its process ended with status {process.returncode}"
                yield job, (told or ended) if process.returncode else None
    finally:
        for process in running:
            assert process.stdin is not None
            process.stdin.close()  # each saves, and then ends
        for process, (_, errors) in running.items():
            process.wait()
            errors.close()


def _stop_with_the_sweep() -> None:
    """Save and end once the sweep closes its pipe, as it also does by being killed.

    Unlike a signal from the parent, this works on Windows.
    """
    os.read(sys.stdin.fileno(), 1)
    signal.raise_signal(signal.SIGTERM)


if __name__ == "__main__":
    train = repro.train  # on Windows, loading libraries can hang while a thread reads the pipe
    threading.Thread(target=_stop_with_the_sweep, daemon=True).start()
    try:
        train(**json.loads(sys.argv[1]))
    except (UserError, OSError) as error:
        sys.exit(str(error))
