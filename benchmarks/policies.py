"""A2C and PPO against Stable-Baselines3's, on the same settings."""

from functools import partial
from typing import Any

from stable_baselines3 import A2C, PPO

from benchmarks.timing import Work, fastest, race, ratio, report
from benchmarks.training import more_steps, ours, their_games
from repro.system.hardware import choose_device, usable_cores
from repro.training.throughput import steady_training


def run(seconds: float) -> None:
    print("Actor-critics on Pong")
    for name, algorithm in {"a2c": A2C, "ppo": PPO}.items():
        settings = ours(agent=name)
        same: dict[str, Any] = {"n_steps": settings.rollout_steps, "device": choose_device()}
        if name == "ppo":
            same |= {"n_epochs": settings.epochs, "batch_size": settings.batch_size}
        else:
            same |= {"use_rms_prop": False}
        model = algorithm("CnnPolicy", their_games(settings.envs), **same)
        peers: dict[str, Work] = {
            f"Stable-Baselines3 {name}, {threads} threads": partial(more_steps, model, threads)
            for threads in sorted({1, usable_cores()})
        }
        peer = fastest(peers, seconds / 2)
        contenders = {
            f"{name}, {precision}": steady_training(ours(agent=name, precision=precision))
            for precision in ("auto", "float32")
        }
        rates = race({peer: peers[peer], **contenders}, seconds)
        report(peer, rates[peer], "steps/s")
        for contender in contenders:
            report(contender, rates[contender], "steps/s", ratio(rates[contender], rates[peer]))
