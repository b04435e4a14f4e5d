"""What exact resumes cost: new seeds during training, and replaying the episodes in progress."""

from statistics import median

import numpy as np

from benchmarks.timing import race, report
from benchmarks.training import ours
from repro.atari.resumable import RESEED_STEPS
from repro.training.rounds import make_envs
from repro.training.throughput import steady_training

# A long log of actions. In Pong it is a close match after episodes that just missed a new seed.
# Enduro gets one after every episode, and five days of it are worth about 1,400 points.
LOGGED_STEPS = {"pong": RESEED_STEPS + 4_000, "enduro": 5 * 3_328}


def run(seconds: float) -> None:
    for game, length in LOGGED_STEPS.items():
        _measure(game, length, seconds)


def _measure(game: str, length: int, seconds: float) -> None:
    settings, rng = ours(game=game, stagger_frames=0), np.random.default_rng(0)
    envs, first = make_envs(settings, rng), np.arange(settings.envs) == 0

    def reseed() -> float:
        envs.reseed(first, np.array([1]))
        return 1

    def emulate() -> float:
        return len(envs.step(rng.integers(envs.action_count, size=settings.envs)).rewards)

    work = {"training": steady_training(settings), "replaying": emulate, "a new seed": reseed}
    rates = race(work, seconds)
    training, replaying, seeding = (median(measured) for measured in rates.values())
    print(f"Exact resumes on {game}")
    report(
        "new seeds",
        rates["a new seed"],
        "a second",
        f"at most {training / RESEED_STEPS / seeding:.1%} of training",
    )
    longest = settings.envs * (length / replaying + 2 / seeding)
    report("replaying", rates["replaying"], "steps/s", f"{longest:.0f} s for a long resume")
