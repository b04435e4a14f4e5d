"""What an audit found, and the rules by which a map passes, fails or stays undecided."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from analysis.reporting.intervals import Estimate, stratified_interval
from analysis.studies.evidence import FEWEST_STATES, above_chance
from analysis.studies.map_audit.fidelity import likeness
from analysis.studies.map_audit.pointing import Pointing
from repro.system.notebook import ShownPath

STILL_ALIKE = 0.5


@dataclass
class Findings:
    """About one method's maps of one stream."""

    method: str
    stream: str
    maps: np.ndarray
    milliseconds: float  # for both streams of one observation
    curves: dict[str, np.ndarray] = field(default_factory=dict)  # by fill, [states, 85]
    gains: dict[str, Estimate] = field(default_factory=dict)  # by fill
    likeness: dict[str, float] = field(default_factory=dict)  # by the last stage scrambled
    scrambled_maps: np.ndarray | None = None  # at the tested stage
    separate: bool | None = None  # the cross-stream test, for a dueling network
    pointed: Pointing | None = None  # for Enduro

    @property
    def enough_states(self) -> bool:
        return len(self.maps) >= FEWEST_STATES

    @property
    def likeness_left(self) -> float:
        return self.likeness[tested_stage(list(self.likeness))]

    @property
    def likeness_estimate(self) -> Estimate:
        """`likeness_left` with its interval across states."""
        assert self.scrambled_maps is not None
        return stratified_interval(np.mean, [likeness(self.maps, self.scrambled_maps)])

    @property
    def tests(self) -> dict[str, bool | None]:
        """Whether each test that applies is passed. None where the evidence allows both."""
        results: dict[str, bool | None] = {
            f"insertion from {fill}": above_chance(gain, 0) for fill, gain in self.gains.items()
        }
        results["randomisation"] = self.likeness_left < STILL_ALIKE
        if not self.enough_states:
            results = dict.fromkeys(results)
        if self.separate is not None:  # it is exact, so one state is enough
            results["cross-stream"] = self.separate
        # Only the advantage stream is claimed to single out the threat.
        if self.pointed and self.stream == "advantage":
            results["pointing"] = self.pointed.passed
        return results

    @property
    def failures(self) -> list[str]:
        return [name for name, passed in self.tests.items() if passed is False]

    @property
    def undecided(self) -> list[str]:
        return [name for name, passed in self.tests.items() if passed is None]

    @property
    def outcome(self) -> str:
        return "fails" if self.failures else "not enough evidence" if self.undecided else "passes"


def tested_stage(stages: list[str]) -> str:
    """That which leaves only the first layer, which knows edges and nothing of the game."""
    return stages[-2:][0]


@dataclass(frozen=True)
class Audit:
    page: Path
    findings: list[Findings]
    threats: int  # the states of the pointing test
    not_applicable: dict[str, str]  # by method, why it is not defined for this network

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        return ShownPath(self.page)._repr_mimebundle_()

    def methods(self, stream: str, outcome: str) -> list[str]:
        return [f.method for f in self.findings if (f.stream, f.outcome) == (stream, outcome)]

    @property
    def conclusion(self) -> str:
        sentences = []
        for stream in dict.fromkeys(found.stream for found in self.findings):
            passed = self.methods(stream, "passes")
            verb = "pass" if len(passed) > 1 else "passes"
            clauses = [f"{_listed(passed) or 'no method'} {verb} every test"]
            if undecided := self.methods(stream, "not enough evidence"):
                clauses.append(f"there is not enough evidence on {_listed(undecided)}")
            if failed := self.methods(stream, "fails"):
                clauses.append(f"{_listed(failed)} {'fail' if len(failed) > 1 else 'fails'}")
            sentences.append(f"For the {stream} stream, {'; '.join(clauses)}.")
        sentences += [f"{name} was left out: {why}" for name, why in self.not_applicable.items()]
        return " ".join(sentences)


def _listed(names: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
