"""One run of a sweep, and doing many of them in local processes."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, NamedTuple

import repro
from repro.config.settings import Settings
from repro.system.errors import UserError

POLL_SECONDS = 0.2


class Job(NamedTuple):
    settings: Settings
    folder: Path


# Whatever does the jobs yields each one as it ends, with its error if any, and None while it waits.
Endings = Iterator[tuple[Job, str | None] | None]


def run_here(jobs: Sequence[Job], workers: int) -> Endings:
    """A process each, so that one that crashes or is killed takes no other with it."""
    errors: IO[bytes]
    waiting = list(reversed(jobs))
    running: dict[subprocess.Popen[bytes], tuple[Job, IO[bytes]]] = {}
    try:
        while waiting or running:
            while waiting and len(running) < workers:
                job, errors = waiting.pop(), TemporaryFile()  # noqa: SIM115
                order = [json.dumps(asdict(job.settings)), str(job.folder)]
                command = [sys.executable, "-P", "-m", __name__, *order]
                running[subprocess.Popen(command, stderr=errors)] = job, errors
            time.sleep(POLL_SECONDS)
            yield None
            for process in [process for process in running if process.poll() is not None]:
                job, errors = running.pop(process)
                with errors:
                    errors.seek(0)
                    lines = errors.read().decode(errors="replace").strip().splitlines()
                told = lines[-1] if process.returncode == 1 and lines else None
                ended = f"its process ended with status {process.returncode}"
                yield job, (told or ended) if process.returncode else None
    finally:
        for process in running:
            process.terminate()  # each saves first
        for process, (_, errors) in running.items():
            process.wait()
            errors.close()


if __name__ == "__main__":
    try:
        repro.train(out=sys.argv[2], **json.loads(sys.argv[1]))
    except (UserError, OSError) as error:
        sys.exit(str(error))
