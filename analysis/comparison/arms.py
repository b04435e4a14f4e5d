"""Arms: each is one recipe across games and seeds, with one name and one line style everywhere."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

import numpy as np

from analysis.comparison.reading.log_names import FOLDER
from analysis.comparison.recipes import Recipe, in_words
from analysis.comparison.runs import Run
from repro.agents.sources import locate
from repro.atari.games import game_title
from repro.config.plugins import plugins_in
from repro.system.errors import UserError

# In a pair the later arm is the baseline, so the dueling agent is held against the others.
_ORDER = {"dueling": 0, "ddqn": 1, "dqn": 2, "ppo": 3, "a2c": 4}
_STYLES = {"dueling": 0, "dqn": 1, "ddqn": 2, "a2c": 3, "ppo": 4}


@dataclass(eq=False)
class Arm:
    label: str
    recipe: Recipe
    repeat: int = 0  # above 0 where it holds further runs with seeds that its recipe already has
    games: dict[str, list[Run]] = field(default_factory=dict)
    style: int = 0

    @property
    def runs(self) -> list[Run]:
        return [run for runs in self.games.values() for run in runs]

    @property
    def library(self) -> str:
        return self.runs[0].library


def make_arms(runs: Sequence[Run], labels: Mapping[str, str], left_out: list[str]) -> list[Arm]:
    """`labels` gives new names by an arm's own name, or by a path that holds runs."""
    arms = _group(runs, {}, [])
    renamed = {old: new for old, new in labels.items() if old in (arm.label for arm in arms)}
    given = {run: renamed[arm.label] for arm in arms if arm.label in renamed for run in arm.runs}
    for old, new in labels.items():
        if not (isinstance(new, str) and new.strip()):
            raise UserError(f"The label for {old} is empty. Write it as {old}=NAME.")
        if old not in renamed:
            given |= dict.fromkeys(_runs_at(old, runs, arms), new)
    arms = _group(runs, given, left_out)
    _choose_styles(arms)
    return arms


def _runs_at(name: str, runs: Sequence[Run], arms: Sequence[Arm]) -> list[Run]:
    """The runs under a path or a shipped name. Failing that, all the runs of one kind of agent."""
    found = [run for run in runs if run.recipe["agent"] == name]
    try:
        place = locate(name).resolve()
    except UserError:
        pass
    else:
        found = [run for run in runs if run.place and _lies_in(run.place, place)] or found
    if not found:
        known = "; ".join(arm.label for arm in arms[:12])
        raise UserError(f"Nothing here is called {name!r}. Label a path, or one of: {known}.")
    return found


def _lies_in(path: Path, folder: Path) -> bool:
    return any(each.resolve() == folder for each in (path, *path.parents))


def _group(runs: Sequence[Run], given: Mapping[Run, str], left_out: list[str]) -> list[Arm]:
    families: dict[object, list[Run]] = {}
    for run in sorted(runs, key=lambda run: _ORDER.get(run.recipe["agent"], len(_ORDER))):
        recipe = run.recipe
        if run in given and FOLDER in recipe:  # the user knows better than the folders' names
            recipe = {n: value for n, value in recipe.items() if n not in (FOLDER, "agent")}
        families.setdefault((given.get(run), frozenset(recipe.items())), []).append(run)
    arms = []
    for family in families.values():
        first = family[0]
        repeats: list[Arm] = []
        for run, repeat in _number_repeats(family, left_out).items():
            while len(repeats) <= repeat:
                label = given.get(first) or _own_name(first)
                repeats.append(Arm(label, first.recipe, len(repeats)))
            repeats[repeat].games.setdefault(run.game, []).append(run)
        arms += repeats
    return _tell_apart(arms)


def _own_name(run: Run) -> str:
    """The agent, with any plug-ins: those make it another algorithm even where it stands alone."""
    plugins = {} if run.library else plugins_in(run.recipe)
    return _qualified(run.recipe["agent"], [f"{role} {name}" for role, name in plugins.items()])


def _qualified(label: str, remarks: Sequence[str]) -> str:
    return f"{label} ({', '.join(remarks)})" if remarks else label


def _number_repeats(family: Sequence[Run], left_out: list[str]) -> dict[Run, int]:
    """One seed twice is not two samples. Its longest run counts, and the others stand apart."""
    twins: dict[object, list[Run]] = {}
    numbers = {}
    for run in sorted(family, key=lambda run: -run.frames):
        earlier = twins.setdefault((run.game, run.seed), [])
        if original := next((twin for twin in earlier if _is_copy(run, twin)), None):
            left_out.append(f"{run.name}: It is a copy of {original.name}.")
        else:
            numbers[run] = 0 if run.seed is None else len(earlier)
            earlier.append(run)
    return {run: numbers[run] for run in family if run in numbers}


def _is_copy(run: Run, other: Run) -> bool:
    tables = (run.episodes, other.episodes), (run.evaluations, other.evaluations)
    return run.card == other.card and all(np.array_equal(*two, equal_nan=True) for two in tables)


def _tell_apart(arms: Sequence[Arm]) -> list[Arm]:
    """Add to each shared label as little as makes it one arm's alone, and sort those arms by it."""
    by_label: dict[str, list[Arm]] = {}
    for arm in arms:
        by_label.setdefault(arm.label, []).append(arm)
    for namesakes in by_label.values():
        telling, more = _telling_settings([arm.recipe for arm in namesakes])
        games = [game for arm in namesakes if not arm.repeat for game in arm.games]
        by_game = more and len(set(games)) == len(games) == sum(not a.repeat for a in namesakes)
        for name in reversed([] if by_game else telling):
            if all(type(arm.recipe.get(name)) in (int, float) for arm in namesakes):
                namesakes.sort(key=lambda arm: arm.recipe[name])
        for arm in namesakes:
            told = [f"{n} {in_words(arm.recipe[n])}" for n in telling if n in arm.recipe]
            told = [game_title(arm.runs[0].game)] if by_game else told + ["…"] * more
            if arm.repeat:
                told.append(arm.runs[0].name if len(arm.runs) == 1 else "again")
            arm.label = _qualified(arm.label, told)
    arms = [arm for namesakes in by_label.values() for arm in namesakes]
    seen: Counter[str] = Counter()
    for arm in arms:
        seen[arm.label] += 1
        arm.label += f" #{seen[arm.label]}" * (seen[arm.label] > 1)
    return arms


def _telling_settings(recipes: Sequence[Recipe]) -> tuple[list[str], bool]:
    """Few settings that tell the recipes apart, and whether they differ in more than those."""

    def kinds(names: Sequence[str]) -> int:
        return len({tuple(recipe.get(name, ...) for name in names) for recipe in recipes})

    names = list(dict.fromkeys(name for recipe in recipes for name in recipe))
    # A setting that some lack has no effect on those, and follows from one that they all have.
    names.sort(key=lambda n: (n not in ("agent", "preset"), any(n not in r for r in recipes)))
    telling: list[str] = []
    for name in names:
        if kinds([*telling, name]) > kinds(telling):
            telling.append(name)
    implied = {*telling, *(f"final_{name}" for name in telling)}
    others = [n for n in names if n not in implied and all(n in r for r in recipes)]
    more = not {"agent", "preset"} & implied and any(kinds([name]) > 1 for name in others)
    return telling, more


def _choose_styles(arms: Sequence[Arm]) -> None:
    """An agent keeps its style from report to report, unless a rival on its games has taken it."""
    reserved = {_STYLES.get(arm.recipe["agent"]) for arm in arms}
    for index, arm in enumerate(arms):
        taken = {rival.style for rival in arms[:index] if rival.games.keys() & arm.games.keys()}
        usual = _STYLES.get(arm.recipe["agent"])
        spare = next(style for style in count() if style not in taken | reserved)
        arm.style = spare if usual is None or usual in taken else usual
