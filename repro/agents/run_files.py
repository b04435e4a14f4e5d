"""The layout of a run folder, and reading it."""

import csv
import json
import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from repro.system.errors import UserError
from repro.system.files import write_csv, write_text

FORMAT = 1

CONFIG = "config.json"
EPISODES = "episodes.csv"
EVALUATIONS = "evaluations.csv"
LATEST = "latest.safetensors"
BEST = "best.safetensors"
SNAPSHOTS = "snapshots"
RESUME = "resume"
EVENTS = "tensorboard"
CARD = "card.json"


class Score(NamedTuple):
    """One whole game's raw score, and how far the run had come."""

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
    try:
        content = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"Cannot read {path}: {error.strerror}.") from error
    except ValueError as error:
        raise UserError(f"{path} is not valid JSON: {error}.") from error
    check_format(content, path)
    return {name: value for name, value in content.items() if name != "format"}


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
    remedy = "Save it as comma-separated UTF-8 with plain numbers."
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            rows = [[cell.strip() for cell in row] for row in csv.reader(file)]
    except (UnicodeDecodeError, csv.Error) as error:
        raise UserError(f"{path} is not UTF-8 text. {remedy}") from error
    lines = [(number, row) for number, row in enumerate(rows, 1) if any(row)]
    header = [name.lower() for name in lines[0][1]] if lines else []
    if any(header.count(name) != 1 for name in Score._fields):
        raise UserError(
            f"{path} must start with the columns frames, seconds and score, "
            f"not {','.join(header)[:60]!r}. {remedy}"
        )
    scores = []
    for number, row in lines[1:]:
        try:
            frames, seconds, score = (float(row[header.index(name)]) for name in Score._fields)
            whole = frames.is_integer() and score.is_integer() and math.isfinite(seconds)
        except (ValueError, IndexError):
            whole = False
        if not whole or frames < 0 or any(row[len(header) :]):
            raise UserError(f"{path}, line {number}: cannot read {','.join(row)!r}. {remedy}")
        scores.append(Score(int(frames), seconds, score))
    return sorted(scores, key=lambda row: row.frames)
