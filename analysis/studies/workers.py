"""Spreading a study's tasks over the cores. The emulator holds Python's lock, so threads cannot."""

import logging
import time
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import cloudpickle
import joblib

from repro.config.plugins import load_plugins
from repro.system.hardware import torch_threads, usable_cores, usable_memory
from repro.system.progress import Progress

WORTH_SECONDS = 12.0  # shorter work is done sooner than new processes can import torch
_WORKER_BYTES = 2**30
_IDLE_SECONDS = 20  # then a worker ends, also if its parent was killed


class _CannotCopyError(Exception):
    """The tool holds something that exists in this process alone, such as a lock."""


class Workers[Tool]:
    """Does tasks here until they prove long enough, and then in one process for each core.

    Each process loads the `plugins` and calls `build` once, for a tool such as an emulator. The
    processes are joblib's, which need no `if __name__ == "__main__"` in the user's script.
    """

    def __init__(self, build: Callable[[], Tool], plugins: Sequence[Path] = ()) -> None:
        self._build, self._plugins, self.tool = build, tuple(plugins), build()
        self._count = min(usable_cores(), usable_memory() // _WORKER_BYTES)

    def map[Task, Result](
        self,
        work: Callable[[Tool, Task], Result],
        tasks: Sequence[Task],
        title: str = "",
        progress: bool = False,
    ) -> list[Result]:
        """`work(tool, task)` for each task. It must not depend on what the tool did before."""
        results, started, pace = list[Result](), time.monotonic(), 0.0
        with Progress(title, progress) as bar:
            while rest := tasks[len(results) :]:
                if self._count > 1 and len(rest) > 1 and pace * len(rest) > WORTH_SECONDS:
                    coming = self._spread(work, rest)
                else:
                    coming = iter([_do(work, self.tool, rest[0])])
                for result in coming:
                    results.append(result)
                    pace = (time.monotonic() - started) / len(results)
                    bar.update(len(results) / len(tasks))
        return results

    def _spread[Task, Result](
        self, work: Callable[[Tool, Task], Result], tasks: Sequence[Task]
    ) -> Iterator[Result]:
        """Stops early, and for good, if the tool cannot be taken to another process."""
        parallel = joblib.Parallel(
            min(self._count, len(tasks)),
            return_as="generator",
            max_nbytes=None,
            idle_worker_timeout=_IDLE_SECONDS,
        )
        try:
            order = (self._packed, self._plugins)
            yield from parallel(joblib.delayed(_do_there)(work, order, task) for task in tasks)
        except _CannotCopyError as error:
            log = logging.getLogger(__name__)
            log.warning("Only one core is used, since the agent cannot be copied: %s", error)
            self._count = 1

    @cached_property
    def _packed(self) -> bytes:
        try:
            return cloudpickle.dumps(self._build)
        except Exception as error:  # each kind of object refuses in its own way
            raise _CannotCopyError(str(error)) from error


def _do[Tool, Task, Result](work: Callable[[Tool, Task], Result], tool: Tool, task: Task) -> Result:
    with torch_threads(1):
        return work(tool, task)


def _do_there[Task, Result](
    work: Callable[[Any, Task], Result], order: tuple[bytes, tuple[Path, ...]], task: Task
) -> Result:
    return _do(work, _own_tool(*order), task)


@lru_cache(maxsize=1)
def _own_tool(packed: bytes, plugins: tuple[Path, ...]) -> Any:
    try:
        load_plugins(plugins)
        return cloudpickle.loads(packed)()
    except Exception as error:  # such as a class from a file that a new process cannot import
        raise _CannotCopyError(str(error)) from error
