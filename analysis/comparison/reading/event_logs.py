"""Runs from TensorBoard's event files, with CleanRL's or Stable-Baselines3's tags."""

import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from google.protobuf.message import DecodeError  # type: ignore[import-untyped]
from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.util.tensor_util import make_ndarray

from analysis.comparison.reading.log_names import env_of, recipe_by_name, seed_of
from analysis.comparison.runs import FRAMES, SCORE, Run
from repro.atari.games import FRAMES_PER_STEP
from repro.system.errors import UserError

_CLEANRL = "charts/episodic_return", "eval/episodic_return"  # of training, and of evaluation
_SB3 = "rollout/ep_rew_mean", "eval/mean_reward"
_SETTINGS = "hyperparameters/text_summary"
_WANTED = re.compile("|".join([*_CLEANRL, *_SB3, _SETTINGS]).encode())
_NO_PART_OF_A_RECIPE = re.compile(
    "seed|env_id|exp_name|track|wandb_.*|capture_video|(save|upload)_model|hf_entity|cuda"
)


def read_events(place: Path, name: str, files: Sequence[Path], game: str | None) -> Run:
    rows: dict[str, list[tuple[float, float, float]]] = {tag: [] for tag in (*_CLEANRL, *_SB3)}
    settings: dict[str, str] = {}
    ours, started, restarted = False, None, False
    for path in sorted(files):
        fresh = set(rows)
        for event in _events(path):
            started = started or event.wall_time
            ours |= event.HasField("session_log")
            for value in event.summary.value:
                if value.tag == _SETTINGS:
                    text = b"".join(value.tensor.string_val).decode(errors="replace")
                    settings = dict(re.findall(r"^\|(\w+)\|(.*)\|$", text, re.M)[1:])
                elif value.tag in rows:
                    if value.tag in fresh:  # a later file takes over from the step where it begins
                        fresh.remove(value.tag)
                        earlier = [row for row in rows[value.tag] if row[FRAMES] < event.step]
                        restarted |= len(earlier) < len(rows[value.tag])
                        rows[value.tag] = earlier
                    boxed = value.HasField("tensor")
                    score = make_ndarray(value.tensor).item() if boxed else value.simple_value
                    rows[value.tag].append((event.step, event.wall_time - started, score))

    averaged = any(rows[tag] for tag in _SB3)
    library, tags = ("SB3", _SB3) if averaged else ("CleanRL", _CLEANRL)
    episodes, evaluations = (_table(rows[tag]) for tag in tags)
    if not len(episodes) + len(evaluations):
        raise UserError(f"Its TensorBoard log has none of the tags {', '.join(rows)}.")
    if ours and not (settings or averaged):
        raise UserError("It is the TensorBoard log of a run of dueling. Give the run's folder.")
    game, variant = env_of(settings.get("env_id"), place, game)
    last = np.concatenate([episodes, evaluations])[:, FRAMES].max()
    total = settings.get("total_timesteps", "")
    if not averaged and np.array_equal(evaluations[:, FRAMES], np.arange(len(evaluations))):
        # CleanRL evaluates once training is over, and numbers those episodes from 0.
        if len(evaluations) and total.isdecimal():
            last = int(total)
        evaluations[:, FRAMES] = last
    for table in (episodes, evaluations):
        table[:, FRAMES] *= FRAMES_PER_STEP

    recipe = recipe_by_name(place, library, game)
    if "exp_name" in settings:
        recipe = {k: v for k, v in settings.items() if not _NO_PART_OF_A_RECIPE.fullmatch(k)}
        recipe["agent"] = f"{library} {settings['exp_name']}"
    seed, envs = settings.get("seed", ""), settings.get("num_envs", "")
    remarks = [f"A step is taken as {FRAMES_PER_STEP} frames."]
    if averaged:
        remarks.append("Its training scores are already means, usually over 100 episodes.")
    if restarted:
        remarks.append("Where two event files cover the same steps, the later one is used.")
    return Run(
        name,
        place,
        game,
        int(seed) if seed.isdecimal() else seed_of(place),
        recipe | ({"environment": variant} if variant else {}),
        int(last * FRAMES_PER_STEP),
        episodes,
        evaluations,
        max(1, int(envs)) if envs.isdecimal() else 1,
        library=library,
        averaged=averaged,
        remarks=tuple(remarks),
    )


def _table(rows: list[tuple[float, float, float]]) -> np.ndarray:
    table = np.array(rows, float).reshape(-1, 3)
    table = table[np.isfinite(table[:, SCORE])]
    return table[np.argsort(table[:, FRAMES], kind="stable")]


def _events(path: Path) -> Iterator[Event]:
    """The first two events and those with a wanted tag. A record that is cut short ends the file.

    TensorBoard's own reader takes minutes over a long run, since it checksums every loss in Python.
    A record is its length in 8 bytes, a checksum in 4, the event, and another checksum.
    """
    data, at, count = path.read_bytes(), 0, 0
    while at + 12 <= len(data):
        start = at + 12
        end = start + struct.unpack_from("<Q", data, at)[0]
        if end > len(data):
            return
        if count < 2 or _WANTED.search(data, start, end):
            try:
                yield Event.FromString(data[start:end])
            except DecodeError as error:
                raise UserError(f"{path.name} is damaged.") from error
        at, count = end + 4, count + 1
