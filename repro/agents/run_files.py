"""Reading and writing the files of a run folder."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from repro.agents.tables import read_columns
from repro.system.errors import UserError
from repro.system.files import write_csv, write_text
from repro.system.folders import BEST as BEST
from repro.system.folders import CARD as CARD
from repro.system.folders import CONFIG as CONFIG
from repro.system.folders import EPISODES as EPISODES
from repro.system.folders import EVALUATIONS as EVALUATIONS
from repro.system.folders import EVENTS as EVENTS
from repro.system.folders import LATEST as LATEST
from repro.system.folders import RESUME as RESUME
from repro.system.folders import SNAPSHOTS as SNAPSHOTS

FORMAT = 2


class Score(NamedTuple):
    """The raw score of one episode, and how far the run had come when it ended."""

    frames: int
    seconds: float
    score: float


def check_format(metadata: object, path: Path) -> None:
    found = metadata.get("format") if isinstance(metadata, dict) else None
    if not isinstance(found, int):
        raise UserError(f"{path} has no format version, so dueling did not write it.")
    if found > FORMAT:
        raise UserError(
            f"{path} has format {found}, and this release reads up to {FORMAT}. Upgrade dueling."
        )


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json.dumps({"format": FORMAT, **content}, indent=2) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    """What `write_json` was given."""
    return read_versioned(path)[1]


def read_versioned(path: Path) -> tuple[int, dict[str, Any]]:
    """The format version of a JSON file, and the rest of its content."""
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error
    check_format(content, path)
    return content.pop("format"), content


def read_card(folder: Path) -> dict[str, Any]:
    """The evaluation on a run's card."""
    evaluation = read_json(folder / CARD).get("evaluation")
    if not (isinstance(evaluation, dict) and {"scores", "frames_trained"} <= evaluation.keys()):
        raise UserError(f"{folder / CARD} holds no evaluation. Restore the file, or delete it.")
    return evaluation


def write_scores(path: Path, scores: Iterable[Score]) -> None:
    rows = ((frames, round(seconds, 1), round(score)) for frames, seconds, score in scores)
    write_csv(path, Score._fields, rows)


def read_scores(path: Path) -> list[Score]:
    """The rows of `episodes.csv` or `evaluations.csv`, oldest first."""
    return [Score(int(frames), *rest) for frames, *rest in read_score_table(path).tolist()]


def read_score_table(path: Path) -> np.ndarray:
    """The same rows as an array, whose columns are frames, seconds and score."""
    table = read_columns(path, Score._fields, whole=("frames", "score"))
    if (table[:, 0] < 0).any():
        raise UserError(f"{path} holds a negative number of frames. Correct or delete that row.")
    return table[np.argsort(table[:, 0], kind="stable")]
