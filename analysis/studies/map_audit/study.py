"""How far each method's maps of an agent can be trusted."""

import time
from collections.abc import Callable, Sequence
from itertools import islice, product
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from analysis.maps.attribution import saliency
from analysis.maps.methods import METHODS, find_methods
from analysis.questions import NotApplicable
from analysis.recording.player import AgentSource, Player
from analysis.reporting.intervals import Estimate, mean_estimate
from analysis.reporting.pages import write_page, write_table
from analysis.reporting.plots import embedded
from analysis.studies.evidence import FEWEST_STATES
from analysis.studies.map_audit import plots, pointing
from analysis.studies.map_audit.fidelity import (
    StreamMaps,
    insertion_curves,
    likeness,
    maps_for,
    scrambled,
    stages,
)
from analysis.studies.map_audit.findings import STILL_ALIKE, Audit, Findings, tested_stage
from repro.agents.agent import Agent
from repro.agents.checkpoints import load_agent
from repro.atari.emulator import picture
from repro.atari.games import SIDE
from repro.config.plugins import takes_plugin
from repro.networks import DuelingNetwork
from repro.scores import action_gaps
from repro.system.errors import UserError, require_at_least
from repro.system.files import check_output
from repro.system.notebook import ShownPath
from repro.system.progress import Progress

FILLS = ("black", "noise")
MOST_STATES = 2000
_UNCHANGED = 1e-5  # of a map's peak


@takes_plugin
def audit(
    agent: AgentSource,
    out: str | Path,
    *,
    methods: str | Sequence[str] = tuple(METHODS),
    states: int = 32,
    steps: int = 3000,
    seed: int = 0,
    progress: bool = False,
) -> Audit:
    """Test each method on `states` observations drawn from `steps` steps of play.

    In Enduro, the pointing test uses the collision courses met in those steps.
    Writes report.html, its plots, audit.csv and agreement.csv.
    """
    out, names, loaded = Path(out), find_methods(methods), load_agent(agent)
    require_at_least(2, states=states)
    require_at_least(states, steps=steps)
    require_at_least(0, seed=seed)
    if states > MOST_STATES:
        raise UserError(f"states must be at most {MOST_STATES}, not {states}.")
    if not stages(loaded):
        raise UserError(f"{loaded.name} has no layers with weights, so there is nothing to audit.")
    check_output(out / "report.html", [".html"])
    with Progress("Auditing", progress) as bar:
        observations, screens, threats = _sampled(loaded, states, steps, seed)
        bench, findings, not_applicable = _Bench(loaded, observations, threats, seed), [], {}
        for index, method in enumerate(names):
            bar.update(index / len(names), method)
            try:
                findings += bench.examine(method)
            except NotApplicable as reason:
                not_applicable[method] = str(reason)
    if not findings:
        raise UserError(" ".join(not_applicable.values()))
    findings.sort(key=lambda found: found.stream != "value")
    result = Audit(ShownPath(out / "report.html"), findings, len(threats), not_applicable)
    alike = {
        (a.stream, a.method, b.method): float(likeness(a.maps, b.maps).mean())
        for a, b in product(findings, findings)
        if a.stream == b.stream
    }
    _write_tables(findings, alike, bench.control, out)
    by_stream = {f.stream: [g for g in findings if g.stream == f.stream] for f in findings}
    shown = int(action_gaps(loaded.streams(observations).advantage.cpu().numpy()).argmax())
    examples = {
        method: plots.example(own, screens[shown], shown)
        for method in names
        if (own := [found for found in findings if found.method == method])
    }
    write_page(
        result.page,
        "audit.html",
        agent=loaded,
        audit=result,
        by_stream=by_stream,
        states=states,
        steps=steps,
        seed=seed,
        fewest=FEWEST_STATES,
        still_alike=STILL_ALIKE,
        panels=_panels(by_stream, examples, bench.control, alike, out),
    )
    return result


def _panels(
    by_stream: dict[str, list[Findings]],
    examples: dict[str, Figure],
    control: dict[str, dict[str, np.ndarray]],
    alike: dict[tuple[str, str, str], float],
    out: Path,
) -> dict[str, Any]:
    """Save the plots, and give their URLs by the page's sections."""
    panels: dict[str, Any] = {"insertion": [], "randomisation": [], "agreement": []}
    for stream, findings in by_stream.items():
        for fill, random in control[stream].items():
            figure = plots.insertion(findings, fill, random)
            panels["insertion"].append(embedded(figure, out / f"insertion-{stream}-{fill}.png"))
        for test, figure in (
            ("randomisation", plots.randomisation(findings)),
            ("agreement", plots.agreement(findings, alike)),
        ):
            panels[test].append(embedded(figure, out / f"{test}-{stream}.png"))
    urls = {name: embedded(figure, out / f"maps-{name}.png") for name, figure in examples.items()}
    return panels | {"examples": urls}


def _sampled(
    agent: Agent, count: int, steps: int, seed: int
) -> tuple[np.ndarray, list[np.ndarray], list[pointing.Threat]]:
    """`count` random observations and their screens from `steps` steps, and all the threats."""
    chosen = set(np.random.default_rng(seed).choice(steps, count, replace=False).tolist())
    player = Player(agent, np.random.default_rng(seed))
    observations, screens, threats = [], [], list[pointing.Threat]()
    for step, moment in enumerate(islice(player.play(), steps)):
        if step in chosen:
            observations.append(moment.position.observation)
            screens.append(picture(agent.game, moment.position.screens))
        wanted = agent.game.name == "enduro" and len(threats) < MOST_STATES
        if wanted and step % pointing.EVERY == 0 and (threat := pointing.threat_to(player)):
            threats.append(threat)
    return np.array(observations), screens, threats if len(threats) >= FEWEST_STATES else []


class _Bench:
    """The observations, fills and scrambled agents that all methods are tested on."""

    def __init__(
        self, agent: Agent, observations: np.ndarray, threats: list[pointing.Threat], seed: int
    ) -> None:
        self._threats = threats
        self._agent, self._observations, self._seed = agent, observations, seed
        self._actions = agent.streams(observations).advantage.argmax(dim=1).cpu().numpy()
        rng = np.random.default_rng(seed)
        noise = rng.integers(256, size=observations.shape, dtype=np.uint8)
        self._fills = dict(zip(FILLS, (np.zeros_like(noise), noise), strict=True))
        random_maps = rng.random((len(observations), SIDE, SIDE))
        self.control = {s: self._insert(random_maps, s) for s in ("value", "advantage")}

    def _insert(self, maps: np.ndarray, stream: str) -> dict[str, np.ndarray]:
        rng = np.random.default_rng([self._seed, 1])
        return {
            name: np.array(
                [
                    insertion_curves(self._agent, *one, rng)[stream]
                    for one in zip(self._observations, maps, fill, strict=True)
                ]
            )
            for name, fill in self._fills.items()
        }

    def examine(self, method: str) -> list[Findings]:
        def explain(layers: list[str]) -> StreamMaps:
            agent = scrambled(self._agent, layers, self._seed)
            return maps_for(agent, self._observations, method, self._actions, self._seed)

        maps, started = explain([]), time.perf_counter()
        saliency(self._agent, self._observations, method)
        cost = 1000 * (time.perf_counter() - started) / len(self._observations)
        findings = [Findings(method, stream, one, cost) for stream, one in maps.items()]
        for found in findings:
            found.curves = self._insert(found.maps, found.stream)
            for fill, curves in found.curves.items():
                found.gains[fill] = gain(curves, self.control[found.stream][fill])
        layers: list[str] = []
        by_stage = stages(self._agent)
        for stage, names in by_stage.items():
            layers += names
            changed = explain(layers)
            for found in findings:
                found.likeness[stage] = float(likeness(found.maps, changed[found.stream]).mean())
                if stage == tested_stage(list(by_stage)):
                    found.scrambled_maps = changed[found.stream]
        if isinstance(self._agent.network, DuelingNetwork):
            _cross_streams(findings, explain)
        if self._threats:
            urgent, masks = map(np.array, zip(*self._threats, strict=True))
            at_threats = saliency(self._agent, urgent, method, seed=self._seed)
            for found in findings:
                found.pointed = pointing.pointing(getattr(at_threats, found.stream), masks)
        return findings


def gain(curves: np.ndarray, control: np.ndarray) -> Estimate:
    """How much of a random map's distance from the true output is saved. Curves are [states, 85].

    A curve's mean would reward overshooting, and mislead where the fill's output is the higher.
    """
    ours, theirs = (np.abs(c - c[:, -1:]).mean(axis=1) for c in (curves, control))
    saved = (theirs - ours) / (theirs.mean() or np.inf)
    return mean_estimate(saved)


def _cross_streams(findings: list[Findings], explain: Callable[[list[str]], StreamMaps]) -> None:
    """Scrambling a stream must change its own map, and leave the other's as it was."""
    after = {stream: explain([stream]) for stream in ("value", "advantage")}
    for found in findings:
        changed = {
            stream: np.abs(maps[found.stream] - found.maps).max() > _UNCHANGED * found.maps.max()
            for stream, maps in after.items()
        }
        found.separate = all(moved == (stream == found.stream) for stream, moved in changed.items())


def _write_tables(
    findings: list[Findings],
    alike: dict[tuple[str, str, str], float],
    control: dict[str, dict[str, np.ndarray]],
    out: Path,
) -> None:
    rows = []
    for found in findings:
        row: dict[str, object] = {"method": found.method, "stream": found.stream}
        for fill in FILLS:
            row[f"{fill}_mean_output"] = found.curves[fill].mean()
            row[f"{fill}_mean_output_random"] = control[found.stream][fill].mean()
            parts = (f"{fill}_gain", f"{fill}_gain_low", f"{fill}_gain_high")
            row |= dict(zip(parts, found.gains[fill], strict=True))
        row |= {f"likeness_{stage}": value for stage, value in found.likeness.items()}
        if found.pointed:
            parts = ("peak_on_threat", "peak_on_threat_low", "peak_on_threat_high")
            row |= dict(zip(parts, found.pointed.hits, strict=True))
            row |= {"share_on_threat": found.pointed.share, "threat_area": found.pointed.chance}
        row |= {"cross_stream": found.separate, "milliseconds": found.milliseconds}
        rows.append(row | {"passed": found.outcome == "passes", "outcome": found.outcome})
    write_table(out / "audit.csv", list(rows[0]), (list(row.values()) for row in rows))
    header = ["stream", "method", "other_method", "correlation"]
    write_table(out / "agreement.csv", header, ([*key, r] for key, r in alike.items()))
