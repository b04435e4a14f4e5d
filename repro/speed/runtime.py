"""Settings of the allocator, the processor and the compiler that make training faster."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

log = logging.getLogger(__name__)


def keep_freed_memory() -> None:
    """Have the allocator reuse large blocks instead of asking the system anew for every pass.

    glibc raises its thresholds for that to the largest block it has seen freed, up to 32 MiB.
    Elsewhere this does nothing.
    """
    torch.empty(31 * 2**20, dtype=torch.uint8)


@contextmanager
def denormals_flushed() -> Iterator[None]:
    """The optimiser's moments for idle units decay into the range where arithmetic crawls."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def compiled(function: Callable[..., None]) -> Callable[..., None]:
    """`function` fused by torch.compile, or as it is on a machine that cannot compile."""
    from torch._dynamo.exc import BackendCompilerFailed  # torch has no public name for it

    log.info("Compiling the optimiser at its first step, which can take half a minute.")
    chosen: Callable[..., None] = torch.compile(function, dynamic=False)

    def call(*arguments: Any) -> None:
        nonlocal chosen
        try:
            chosen(*arguments)
        except BackendCompilerFailed:  # raised before any of the function has run
            log.info("No working C++ compiler: training is a bit slower.")
            chosen = function
            chosen(*arguments)

    return call
