"""The finding in plain words, and what to bear in mind while reading it."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from analysis.comparison.arms import Arm
from analysis.comparison.budgets import Meeting
from analysis.comparison.pairs import Pair
from analysis.comparison.reading.log_names import FOLDER
from analysis.comparison.recipes import PROTOCOL, differences, method
from analysis.comparison.rows import Row
from analysis.comparison.runs import Run
from analysis.comparison.statistics import LEVEL, seeds_needed
from analysis.reporting.words import counted, listed
from repro.atari.games import game_title

_FEW_EPISODES = 4


class Finding(NamedTuple):
    headline: str
    detail: str = ""


def score_pattern(scores: Iterable[float]) -> str:
    """The format for scores that stand together: a decimal place, unless they are large."""
    return ",.0f" if max(map(abs, scores), default=0) >= 200 else ",.1f"


def where(games: Iterable[str]) -> str:
    titles = [game_title(game) for game in games]
    return listed(titles) if len(titles) <= 3 else f"{len(titles)} games"


def findings(pairs: Sequence[Pair]) -> list[Finding]:
    """One for each set of games and budget on which pairs were compared."""
    if not pairs:
        return [Finding("No verdict: no two agents have scores on one game at a common budget.")]
    groups: dict[object, list[Pair]] = {}
    for pair in sorted(pairs, key=lambda pair: not pair.tested):
        bases = frozenset(meeting.basis for meeting in pair.shown.values())
        groups.setdefault((*pair.shown, pair.budget, bool(pair.tested), bases), []).append(pair)
    tests = sum(pair.least_p <= LEVEL for pair in pairs)
    told = [_finding(group, tests) for group in groups.values()]
    if untested := [group for group in groups.values() if not group[0].tested]:
        needed = max(seeds_needed(len(g[0].shown), max(tests, len(g))) for g in untested)
        why = "A single seed cannot tell agents apart, since two runs of one agent also differ."
        told.append(Finding("", f"{why} A verdict takes at least {max(2, needed)} seeds of each."))
    return told


def _finding(pairs: Sequence[Pair], tests: int) -> Finding:
    first = pairs[0]
    arms = list(dict.fromkeys(arm for pair in pairs for arm in (pair.agent, pair.baseline)))
    setting = f"{where(first.shown)} after {first.budget}"
    if any(meeting.basis == "training" for meeting in first.shown.values()):
        setting += ", by training scores"
    if len(pairs) == len(arms) * (len(arms) - 1) // 2:
        between = listed([arm.label for arm in arms], most=8)
    else:
        between = listed([f"{p.agent.label} and {p.baseline.label}" for p in pairs], last="or")
    detail = [_scores(pairs) if len(first.shown) == 1 else _games_won(pairs)]
    needed = seeds_needed(len(first.shown), max(tests, len(pairs)))
    if not first.tested:
        return Finding(f"No verdict on {setting}, between {between}.", " ".join(detail))

    beaten: dict[Arm, list[str]] = {}
    for pair in pairs:
        if pair.winner:
            loser = pair.baseline if pair.winner is pair.agent else pair.agent
            beaten.setdefault(pair.winner, []).append(loser.label)
    parts = [f"{arm.label} beats {listed(losers, most=8)}" for arm, losers in beaten.items()]
    detail += [
        f"The test goes by the seeds' ranks. They favour {pair.winner.label}; the mean does not."
        for pair in pairs
        if pair.winner and len(pair.shown) == 1 and (pair.winner is pair.agent) != bool(pair.wins)
    ]
    unclear = [pair for pair in pairs if not pair.winner]
    if not parts:
        parts = [f"there is no clear difference between {between}"]
    elif len(unclear) == 1:
        parts.append(
            f"{unclear[0].agent.label} and {unclear[0].baseline.label} do not clearly differ"
        )
    elif unclear:
        parts.append("the other pairs do not clearly differ")
    if few := [pair for pair in unclear if not pair.enough_seeds]:
        detail += [
            f"Every seed of {a.label} scored above every seed of {b.label}."
            for pair in few[:3]
            for a, b, share in ((pair.agent, pair.baseline, 1), (pair.baseline, pair.agent, 0))
            if pair.probability.value == share
        ]
        detail.append(
            "With so few seeds, no lead of any size can be told from luck: a verdict takes at "
            f"least {needed} seeds of each."
        )
    elif unclear and not beaten:
        detail.append("That does not show them to be equal: more seeds could find a difference.")
    return Finding(
        f"{'On' if len(first.shown) == 1 else 'Across'} {setting}, {'; '.join(parts)}.",
        " ".join(detail),
    )


def _scores(pairs: Sequence[Pair]) -> str:
    """The mean scores of the arms on their one game, highest first."""
    means = {
        arm.label: sample.mean()
        for pair in pairs
        for arm, sample in zip((pair.agent, pair.baseline), pair.contests[0], strict=True)
    }
    pattern = score_pattern(means.values())
    ranked = sorted(means, key=lambda label: -means[label])
    told = [f"{format(means[label], pattern).replace('-', '−')} for {label}" for label in ranked]
    return f"The mean scores are {listed(told, most=8)}."


def _games_won(pairs: Sequence[Pair]) -> str:
    told = [f"{p.agent.label} above {p.baseline.label} on {p.wins}" for p in pairs]
    return f"Of the {len(pairs[0].shown)} games, the mean score puts {listed(told, most=3)}."


def glossary(arms: Sequence[Arm]) -> str:
    """What the short names in the finding stand for."""
    names = {
        f"{arm.recipe['agent']} is {name}": None
        for arm in arms
        if (name := method(arm.recipe)[0]) and arm.label.startswith(arm.recipe["agent"])
    }
    return f"Here {listed(names)}." if names else ""


def cautions(
    arms: Sequence[Arm], rows: Mapping[str, Sequence[Row]], pairs: Sequence[Pair]
) -> list[str]:
    told = []
    for pair in pairs:
        both = pair.agent, pair.baseline
        if rules := [name for name in differences([a.recipe for a in both]) if name in PROTOCOL]:
            told.append(
                f"{both[0].label} and {both[1].label} play by different rules ({listed(rules)}), "
                "so their scores do not measure the same thing."
            )
        if any(meeting.minutes for meeting in pair.meetings.values()):
            told.append("Runs that a time limit ended compare only if they had the same hardware.")
        for meeting in pair.meetings.values():
            for arm, scores in zip(both, meeting.scores, strict=True):
                if meeting.basis == "training":
                    if not any(run.has("evaluation") for run in scores):
                        told.append(
                            f"{arm.label} has runs with no evaluation, so training scores stand "
                            "in. Those include exploration, and lag more with more envs."
                        )
                elif any(run.evaluated_near(meeting.frames_of(run)) is None for run in scores):
                    told.append(
                        f"Some scores of {arm.label} at {meeting.budget} are read from the line "
                        "between two of its evaluations."
                    )
                elif any(_few_episodes(run, meeting) for run in scores):
                    told.append(
                        f"Some scores of {arm.label} at {meeting.budget} are from fewer than "
                        f"{_FEW_EPISODES} episodes."
                    )
    for arm in arms:
        if arm.library:
            remarks = dict.fromkeys(remark for run in arm.runs for remark in run.remarks)
            if FOLDER in arm.recipe:
                remarks["Its settings are unknown, and folder names group its seeds."] = None
            told.append(
                f"The protocol of {arm.label} is unknown: its log does not record sticky actions, "
                f"no-op starts, the frame cap or how it explored in evaluation. {' '.join(remarks)}"
            )
        if arm.repeat:
            told.append(
                f"{arm.label} repeats a recipe and seed that other runs have, so it is shown apart "
                "and not counted as one more seed."
            )
    told += [
        f"On {game_title(game)}, {row.cut_off} of {counted(row.episodes, 'episode')} of "
        f"{row.arm.label} {'was' if row.cut_off == 1 else 'were'} cut off at the frame cap."
        for game in rows
        for row in rows[game]
        if row.cut_off
    ]
    return list(dict.fromkeys(told))


def _few_episodes(run: Run, meeting: Meeting) -> bool:
    return not run.averaged and len(run.evaluation_episodes(meeting.frames_of(run))) < _FEW_EPISODES
