"""What packing changes about an agent: `python -m benchmarks.packing RUN PACKED`."""

import numpy as np
import tyro

from analysis import record
from analysis.recording.storage import column
from analysis.studies.agreement import correlation


def main(run: str, packed: str, /, steps: int = 1000) -> None:
    """Print how often PACKED takes RUN's greedy action, and how alike their Jacobian maps are.

    Args:
        run: The agent that plays.
        packed: Its packed copy, which is shown the same states.
        steps: The number of states.
    """
    with record([run, packed], steps) as recording:

        def both(name: str) -> list[np.ndarray]:
            return [recording[column(name, viewer)].reshape(steps, -1) for viewer in (0, 1)]

        greedy = [advantages.argmax(axis=1) for advantages in both("advantage_stream")]
        print(f"same greedy action: {np.mean(greedy[0] == greedy[1]):.1%}")
        for stream in ("value", "advantage"):
            print(f"{stream} maps, mean correlation: {np.nanmean(correlation(*both(stream))):.4f}")


if __name__ == "__main__":
    tyro.cli(main)
