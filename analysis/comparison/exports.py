"""The comparison as files for other programs: CSV tables, and a table for LaTeX."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from analysis.comparison.arms import Arm
from analysis.comparison.overall import Overall
from analysis.comparison.overall_plots import gains_by_actions
from analysis.comparison.pairs import Pair
from analysis.comparison.rows import Row, standard_error
from analysis.comparison.verdict import score_pattern
from analysis.reporting.intervals import Estimate, mean_estimate
from analysis.reporting.pages import write_table
from repro.atari.games import game_title
from repro.scores import human_normalized
from repro.system.files import write_text

Record = dict[str, Any]

_MEASURED = ("predicted_value", "obtained_return", "action_gap")
_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "…": r"\dots{}"}
    | {"[": "{[}", "]": "{]}", "*": "{*}", "\n": " "}  # after \\, LaTeX reads [ and * as options
)


def write_exports(
    out: Path,
    arms: Sequence[Arm],
    games: Mapping[str, Sequence[Row]],
    pairs: Sequence[Pair],
    overall: Overall | None,
) -> None:
    rows = [row for game in games.values() for row in game]
    tables = {
        "summary": [_summary(row) for row in rows],
        "runs": [record for row in rows for record in _runs(row)],
        "curves": [record for row in rows for record in _curves(row)],
        "settings": [{"agent": arm.label} | _settings(arm) for arm in arms],
        "pairs": [_pair(pair) for pair in pairs],
        "gains": [record for pair in pairs for record in _gains(pair)],
        "overall": [_overall(overall, arm) for arm in overall.arms] if overall else [],
    }
    for name, records in tables.items():
        # An empty table is written too, so that none is left over from an earlier report.
        header = list(dict.fromkeys(key for record in records for key in record)) or ["agent"]
        write_table(out / f"{name}.csv", header, ([r.get(key) for key in header] for r in records))
    write_text(out / "table.tex", _latex(games))


def _interval(name: str, estimate: Estimate) -> Record:
    return dict(zip((name, f"{name}_low", f"{name}_high"), estimate, strict=True))


def _summary(row: Row) -> Record:
    curve, known = row.training_curve, row.evaluated
    interval = mean_estimate(row.seeds) if known and len(row.runs) > 1 else (None,) * 3
    over = "seeds" if len(row.runs) > 1 else "episodes"
    return {
        "game": row.game,
        "agent": row.arm.label,
        "seeds": len(row.runs),
        "common_frames": int(curve.frames[-1]) if curve else None,
        "training_score": row.training_score,
        "evaluated_frames": row.meeting.frames if known else None,
        "evaluation_games": row.episodes,
        "evaluation_score": row.score if known else None,
        "human_normalized": row.normalized if known else None,
        **{name: row.measured(name) for name in _MEASURED},
        "best_snapshot_score": row.best_score,
        "evaluation_error": row.error if known else None,
        "error_over": over if known and np.isfinite(row.error) else None,
        "evaluation_low": interval[1],
        "evaluation_high": interval[2],
        "training_error": row.training_error,
        "cut_off": row.cut_off if row.measured("cut_off") is not None else None,
        "weights": row.runs[0].weights,
    }


def _runs(row: Row) -> Iterator[Record]:
    training = dict(zip(row.trained, row.training_seeds, strict=True))
    for run in row.arm.games[row.game]:
        counted = run in row.meeting.scores[0]
        score = row.meeting.scores[0][run] if counted and row.evaluated else None
        played, card = (row.played(run), row.card(run)) if counted else (np.empty(0), {})
        yield {
            "game": row.game,
            "agent": row.arm.label,
            "seed": run.seed,
            "run": run.name,
            "counted": counted,
            "frames": run.frames,
            "training_score": training.get(run),
            "evaluated_frames": None if score is None else row.meeting.frames_of(run),
            "evaluation_games": len(played),
            "evaluation_score": score,
            "evaluation_error": float(standard_error(played)),
            "human_normalized": None if score is None else human_normalized(row.game, score),
            **{name: card.get(name) for name in (*_MEASURED, "cut_off")},
            "best_snapshot_score": run.best_score,
        }


def _curves(row: Row) -> Iterator[Record]:
    for basis, curve in (("evaluation", row.evaluation_curve), ("training", row.training_curve)):
        if curve:
            known = {"game": row.game, "agent": row.arm.label, "basis": basis}
            points = curve.frames, curve.scores.mean(axis=0), standard_error(curve.scores)
            for frames, score, error, minutes in zip(
                *points, row.minutes_at(curve.frames), strict=True
            ):
                yield known | {
                    "frames": int(frames),
                    "minutes": minutes,
                    "score": score,
                    "error": error,
                }


def _settings(arm: Arm) -> Record:
    return {"kind" if name == "agent" else name: value for name, value in arm.recipe.items()}


def _pair(pair: Pair) -> Record:
    return {
        "agent": pair.agent.label,
        "baseline": pair.baseline.label,
        "games": len(pair.shown),
        "games_ahead": pair.wins,
        "games_behind": pair.losses,
        "budget": pair.budget,
        **_interval("probability", pair.probability),
        "p_value": pair.p_value,
        "corrected_p_value": pair.corrected_p,
        "winner": pair.winner.label if pair.winner else None,
    }


def _gains(pair: Pair) -> Iterator[Record]:
    actions = dict(zip(pair.gains, (count for count, _ in gains_by_actions(pair)), strict=True))
    for game, meeting in pair.meetings.items():
        (ours, theirs), (lead, error) = meeting.samples, pair.lead(game)
        yield {
            "agent": pair.agent.label,
            "baseline": pair.baseline.label,
            "game": game,
            "actions": actions.get(game),
            "basis": meeting.basis,
            "frames": meeting.frames,
            "minutes": meeting.minutes,
            "tested": game in pair.tested,
            "agent_seeds": len(ours),
            "baseline_seeds": len(theirs),
            "agent_score": ours.mean(),
            "baseline_score": theirs.mean(),
            "lead": lead,
            "lead_error": error,
            "gain": pair.gains.get(game),
        }


def _overall(overall: Overall, arm: Arm) -> Record:
    record: Record = {"agent": arm.label, "games": len(overall.meetings), "budget": overall.budget}
    names = "interquartile_mean", "median"
    for name, estimate in zip(names, overall.estimates[arm], strict=True):
        record |= _interval(name, estimate)
    return record


def _latex(games: Mapping[str, Sequence[Row]]) -> str:
    """A row for each game and a column for each arm. What all cells share goes in the last line."""
    rows = [row for game in games.values() for row in game]
    arms = list(dict.fromkeys(row.arm for row in rows))

    def basis(row: Row) -> str:
        seeds = f"{len(row.runs)} seed{'s' * (len(row.runs) > 1)}"
        return f"{seeds}, {row.meeting.budget}" + ", in training" * (not row.evaluated)

    alike = len(set(map(basis, rows))) == 1
    lines = [["Game", *(arm.label.translate(_LATEX) for arm in arms)]]
    for game, played in games.items():
        pattern, cells = score_pattern(row.score for row in played), dict.fromkeys(arms, "--")
        for row in played:
            error = f" \\pm {row.error:{pattern}}" if len(row.runs) > 1 else ""
            cell = f"${row.score:{pattern}}{error}$".replace(",", "{,}")
            below = rf"\shortstack[r]{{{cell}\\\scriptsize {basis(row)}}}"
            cells[row.arm] = cell if alike else below
        lines.append([game_title(game), *cells.values()])
    head, *body = (" & ".join(line) + r" \\" for line in lines)
    note = r"Mean $\pm$ standard error over seeds" + (f"; {basis(rows[0])}" if alike else "")
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs}.",
            rf"\begin{{tabular}}{{l{'r' * len(arms)}}}",
            *(r"\toprule", head, r"\midrule", *body, r"\bottomrule"),
            rf"\multicolumn{{{len(arms) + 1}}}{{l}}{{\footnotesize {note}.}}",
            "\\end{tabular}\n",
        ]
    )
