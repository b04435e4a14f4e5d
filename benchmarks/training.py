"""Steady-state training against Stable-Baselines3 on the same work."""

import math
from functools import partial
from statistics import median
from typing import Any

import torch
from stable_baselines3 import DQN
from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.env_util import make_atari_env
from stable_baselines3.common.vec_env import SubprocVecEnv, VecFrameStack

from benchmarks.limits import arithmetic, bare_emulator, flops_a_step
from benchmarks.timing import Work, fastest, race, ratio, report
from repro.config.presets import make_settings
from repro.config.settings import Settings
from repro.system.hardware import choose_device, choose_dtype, torch_threads, usable_cores
from repro.training.throughput import steady_training

GAME = "pong"
_WARM_UP_STEPS = 1024


def ours(**choices: Any) -> Settings:
    return make_settings({"game": GAME, **choices})


def their_games(envs: int, processes: bool = False) -> VecFrameStack:
    kind = SubprocVecEnv if processes else None
    games = make_atari_env("ale_py:PongNoFrameskip-v4", envs, seed=0, vec_env_cls=kind)
    return VecFrameStack(games, 4)


def stable_baselines(games: VecFrameStack, device: torch.device) -> DQN:
    """Batch 32 and one update every 4 steps, whatever the number of envs."""
    envs = games.num_envs
    model = DQN(
        "CnnPolicy",
        games,
        buffer_size=10_000,
        learning_starts=_WARM_UP_STEPS,
        batch_size=32,
        train_freq=max(1, 4 // envs),
        gradient_steps=max(1, envs // 4),
        target_update_interval=30_000,
        exploration_initial_eps=0.01,
        exploration_final_eps=0.01,
        device=device,
    )
    return model.learn(_WARM_UP_STEPS)


def more_steps(model: BaseAlgorithm, threads: int) -> float:
    before = model.num_timesteps
    with torch_threads(threads):
        model.learn(64, reset_num_timesteps=False)
    return model.num_timesteps - before


def run(seconds: float) -> None:
    device = choose_device()
    games = {f"{envs} envs": their_games(envs) for envs in (1, 8, 16)}
    processes = 4 * math.ceil(usable_cores() / 4)
    games[f"{processes} processes"] = their_games(processes, processes=True)
    models = {name: stable_baselines(played, device) for name, played in games.items()}
    peers: dict[str, Work] = {
        f"Stable-Baselines3, {name}, {threads} threads": partial(more_steps, model, threads)
        for name, model in models.items()
        for threads in sorted({1, max(1, usable_cores() // 2), usable_cores()})
    }
    peer = fastest(peers, seconds / 2)
    dtypes = {
        str(d).removeprefix("torch."): d for d in (choose_dtype("auto", device), torch.float32)
    }
    recipes = {"paper dqn": {"preset": "paper", "agent": "dqn"}, "fast dueling": {}}
    settings = {
        f"{name}, {precision}": ours(precision=precision, **choices)
        for name, choices in recipes.items()
        for precision in dtypes
    }
    rates = race(
        {peer: peers[peer], **{name: steady_training(s) for name, s in settings.items()}}, seconds
    )
    limits = {name: arithmetic(dtype, device) for name, dtype in dtypes.items()}
    best = race({**limits, "emulator": bare_emulator(GAME)}, seconds / 8)
    print(f"Training on Pong, {device}. `paper dqn` does the same work as the peer.")
    report(peer, rates[peer], "steps/s")
    for name, chosen in settings.items():
        costs = flops_a_step(chosen) / median(best[chosen.precision]), 1 / median(best["emulator"])
        share = median(rates[name]) * (sum(costs) if device.type == "cpu" else max(costs))
        note = f"{ratio(rates[name], rates[peer])}, {share:.0%} of the limit"
        report(name, rates[name], "steps/s", note)
    for name in dtypes:
        report(f"limit: convolution, {name}", [flops / 1e9 for flops in best[name]], "GFLOP/s")
    report("limit: bare emulator", best["emulator"], "steps/s")
