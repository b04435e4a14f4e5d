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
from repro.config.settings import FIELDS

_FEW_EPISODES = 4
_MOST_NAMED = 4  # arms in one sentence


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
        told.append(Finding("", f"{why} With {max(2, needed)} seeds of each, a lead would show."))
    return told


def _finding(pairs: Sequence[Pair], tests: int) -> Finding:
    first = pairs[0]
    setting = f"{where(first.shown)} after {first.budget}"
    if any(meeting.basis == "training" for meeting in first.shown.values()):
        setting += ", by training scores"
    one_game = len(first.shown) == 1
    detail = [_scores(pairs) if one_game else _games_won(pairs)]
    if not first.tested:
        return Finding(f"No verdict on {setting}, between {_between(pairs)}.", detail[0])

    detail += [
        f"The test goes by the seeds' ranks. They favour {pair.winner.label}; the mean does not."
        for pair in pairs
        if pair.winner and one_game and (pair.winner is pair.agent) != bool(pair.wins)
    ]
    if few := [pair for pair in pairs if pair.too_few_seeds]:
        needed = seeds_needed(len(first.shown), max(tests, len(pairs)))
        some = "" if len(few) == len(pairs) else " in some pairs"
        detail.append(
            f"With so few seeds{some}, a lead cannot be told from luck: {needed} seeds "
            "of each would allow a verdict."
        )
    elif not any(pair.winner for pair in pairs):
        detail.append("That does not show them to be equal: more seeds could find a difference.")
    return Finding(
        f"{'On' if one_game else 'Across'} {setting}, {_outcome(pairs)}.", " ".join(detail)
    )


def _outcome(pairs: Sequence[Pair]) -> str:
    clear = [pair for pair in pairs if pair.winner]
    behind: dict[Arm, list[str]] = {}
    for pair in clear or [pair for pair in pairs if pair.apart]:
        behind.setdefault(pair.ranked[0], []).append(pair.ranked[1].label)
    if not behind:
        return f"there is no clear difference between {_between(pairs)}"
    leader = max(behind, key=lambda arm: len(behind[arm]))
    if not clear:
        return (
            f"every seed of {leader.label} scores above every seed of "
            f"{listed(behind[leader], _MOST_NAMED)}, but the seeds are too few for a verdict"
        )
    if len(_arms(pairs)) > _MOST_NAMED:
        return (
            f"{leader.label} beats {listed(behind[leader], _MOST_NAMED)}; in all, "
            f"{len(clear)} of the {len(pairs)} pairs clearly differ"
        )
    parts = [f"{arm.label} beats {listed(losers)}" for arm, losers in behind.items()]
    if unclear := [pair for pair in pairs if not pair.winner]:
        parts.append(
            f"{_between(unclear) if len(unclear) == 1 else 'the other pairs'} do not clearly differ"
        )
    return "; ".join(parts)


def _arms(pairs: Sequence[Pair]) -> list[Arm]:
    return list(dict.fromkeys(arm for pair in pairs for arm in (pair.agent, pair.baseline)))


def _between(pairs: Sequence[Pair]) -> str:
    arms = _arms(pairs)
    if len(pairs) < len(arms) * (len(arms) - 1) // 2:
        return listed([f"{p.agent.label} and {p.baseline.label}" for p in pairs], last="or")
    return listed(arm.label for arm in arms) if len(arms) <= _MOST_NAMED else f"{len(arms)} agents"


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
    return f"The mean scores are {listed(told, most=_MOST_NAMED)}."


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
        elif rules := [
            n for n in PROTOCOL if n in arm.recipe and arm.recipe[n] != FIELDS[n].default
        ]:
            told.append(
                f"{arm.label} plays by other rules than the paper's ({listed(rules)}), so the "
                "human's and the published scores are only a rough guide to its own."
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
