"""Doing a sweep's jobs on a Ray cluster, with no shared disk."""

import logging
import socket
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import repro
from repro.agents import run_files
from repro.config.plugins import files_for
from repro.config.settings import Settings
from repro.sweeps.local_jobs import POLL_SECONDS, Endings, Job
from repro.system.errors import UserError
from repro.system.files import atomic_folder, write_bytes
from repro.system.folders import Contents, contents_of
from repro.training.footprint import memory_needed

RETRIES = 3
_CONNECT_SECONDS = 5

log = logging.getLogger(__name__)


class _Needs(NamedTuple):
    cores: int
    gpus: int
    memory: int

    def met_by(self, offer: Mapping[str, float]) -> bool:
        offered = (offer.get(name, 0) for name in ("CPU", "GPU", "memory"))
        return all(has >= needs for has, needs in zip(offered, self, strict=True))

    def __str__(self) -> str:
        cores = f"{self.cores} core{'s' * (self.cores > 1)}"
        return f"{cores}{', a GPU' * self.gpus} and {self.memory / 1e9:.1f} GB for a run"


def _needs(settings: Settings) -> _Needs:
    gpus = int(settings.device.startswith("cuda"))
    return _Needs(settings.threads or 1, gpus, memory_needed(settings))


def run_on_ray(jobs: Sequence[Job], address: str) -> Endings:
    """A job whose worker is lost starts again on another."""
    try:
        import ray
    except ImportError as error:
        raise UserError("--ray needs Ray: pip install 'dueling-atari[ray]'.") from error
    try:
        _knock(address)
    except (OSError, ValueError) as error:
        raise UserError(
            f"No Ray cluster answers at {address!r}. Give the HOST:PORT that `ray start` printed."
        ) from error
    try:
        ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError) as error:
        raise UserError(
            f"Could not join a Ray cluster at {address!r}. This machine needs the head's release "
            f"of Ray, and its token in ~/.ray/auth_token. Ray says: {error}"
        ) from error
    try:
        task = ray.remote(max_retries=RETRIES, max_calls=1)(_train_elsewhere)
        pending = {}
        for job in jobs:
            if contents_of(job.folder) is not Contents.NEW:
                yield job, "a cluster would replace what it holds. Go on without --ray."
                continue
            cores, gpus, memory = _needs(job.settings)
            placed = task.options(num_cpus=cores, num_gpus=gpus, memory=memory)
            pending[placed.remote(*_order(job.settings))] = job
        offers = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        for needs in {_needs(job.settings) for job in pending.values()}:
            if not any(needs.met_by(offer) for offer in offers):
                log.info("No node has %s. Waiting for one to join.", needs)
        while pending:
            ready, _ = ray.wait(list(pending), timeout=POLL_SECONDS)
            yield None
            for reference in ready:
                job = pending.pop(reference)
                try:
                    _keep(ray.get(reference), job.folder)
                except ray.exceptions.RayError as error:
                    yield job, str(getattr(error, "cause", error)).strip().splitlines()[0]
                else:
                    yield job, None
    finally:
        ray.shutdown()


def _knock(address: str) -> None:
    """Ray itself tries a dead address for many minutes."""
    if address != "auto":
        place = urlsplit(address if "://" in address else f"//{address}")
        if not (place.hostname and place.port):
            raise ValueError(address)
        socket.create_connection((place.hostname, place.port), _CONNECT_SECONDS).close()


def _order(settings: Settings) -> tuple[dict[str, Any], list[bytes]]:
    """A job's settings and the source of its plug-ins. It uses a GPU only if it reserves one."""
    device = {"device": "cpu"} if settings.device == "auto" else {}
    choices = settings.in_effect() | device
    return choices, [path.read_bytes() for path in files_for(choices)]


def _train_elsewhere(choices: dict[str, Any], plugins: list[bytes]) -> dict[str, bytes]:
    """Every file of the run, but for the large resume state."""
    with tempfile.TemporaryDirectory(prefix="dueling-") as scratch:
        paths = [Path(scratch, f"plugin{number}.py") for number in range(len(plugins))]
        for path, source in zip(paths, plugins, strict=True):
            path.write_bytes(source)
        folder = repro.train(out=Path(scratch, "run"), plugin=paths, **choices)
        files = [path.relative_to(folder) for path in folder.rglob("[!.]*") if path.is_file()]
        return {
            f.as_posix(): (folder / f).read_bytes() for f in files if f.parts[0] != run_files.RESUME
        }


def _keep(files: dict[str, bytes], folder: Path) -> None:
    with atomic_folder(folder) as scratch:
        for name, content in files.items():
            write_bytes(scratch / name, content)
