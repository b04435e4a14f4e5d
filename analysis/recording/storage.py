"""A recording: screens, observations, RAM, actions and rewards, then streams and maps."""

import json
import zipfile
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from analysis.maps.methods import find_method
from analysis.recording.spool import CHUNK, Layout, Spool
from repro.agents.run_files import FORMAT, check_format
from repro.atari.emulator import RAM_SIZE, Emulator
from repro.atari.games import OBSERVATION_SHAPE, SIDE, Game
from repro.config.kinds import LABELS, Heads
from repro.system.errors import UserError, require_at_least
from repro.system.files import atomic_path

_REMEDY = "`dueling saliency AGENT --out FILE.npz` makes one."


class Viewer(NamedTuple):
    """An agent whose streams were recorded. The first one played; the others watched."""

    name: str
    heads: Heads


@dataclass(frozen=True)
class Clip:
    game: str
    action_names: list[str]
    viewers: list[Viewer]
    steps: int
    screen_shape: list[int]
    start: int
    seed: int
    methods: list[str]
    action: str | None = None
    versus: str | None = None
    stakes_every: int = 0  # the stakes were measured at one step in this many; 0 for none
    rules: dict[str, Any] = field(default_factory=dict)  # the fields of the player's `Game`
    earlier_actions: list[int] = field(default_factory=list)  # those played before `start`

    @property
    def asked(self) -> str:
        """The question of the advantage maps, if it is not the usual one."""
        return " vs ".join(filter(None, [self.action or (self.versus and "best"), self.versus]))

    def suffix(self, method: str) -> str:
        """The first method's maps have plain names, and the others' end in the method's."""
        return "" if method == self.methods[0] else f"_{method}"

    def layout(self) -> Layout:
        """Each array's shape and type. Row t holds a state, its action and what that earned."""
        rows: dict[str, tuple[tuple[int, ...], Any]] = {
            "screens": (tuple(self.screen_shape), np.uint8),
            "observations": (OBSERVATION_SHAPE, np.uint8),
            "ram": ((RAM_SIZE,), np.uint8),
            "lives": ((), np.int32),
            "scores": ((), np.float32),
            "actions": ((), np.int32),
            "rewards": ((), np.float32),
            "ended": ((), np.bool_),
        }
        if self.stakes_every:
            rows["stakes"] = ((), np.float32)
        for viewer, (_, heads) in enumerate(self.viewers):
            rows[column("value_stream", viewer)] = ((), np.float32)
            for name in ("advantage_stream", *(["q"] if LABELS[heads].has_q else [])):
                rows[column(name, viewer)] = ((len(self.action_names),), np.float32)
            for method in self.methods:
                for name in find_method(method).streams:
                    rows[column(name, viewer, self.suffix(method))] = ((SIDE, SIDE), np.float32)
        return {name: ((self.steps, *shape), dtype) for name, (shape, dtype) in rows.items()}


def column(name: str, viewer: int, suffix: str = "") -> str:
    """The first agent's arrays have plain names; the second's end in _2, and so on."""
    return f"{name}{suffix}_{viewer + 1}" if viewer else name + suffix


class Recording:
    """Its arrays lie on disk until it is closed, as `with` does. `recording[name]` reads one."""

    def __init__(self, clip: Clip) -> None:
        self.clip, self.spool = clip, Spool(clip.layout())

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.clip.layout():
            raise KeyError(f"A recording has {', '.join(self.clip.layout())}, but no {name!r}.")
        return self.spool.read(name)

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.spool.close()

    def save(self, path: str | Path) -> None:
        with atomic_path(Path(path)) as scratch:
            self.spool.to_npz(scratch, json.dumps({"format": FORMAT, **asdict(self.clip)}))

    def emulator(self, step: int) -> Emulator:
        """A live emulator at `step`, counted as the video shows it, reached by replaying."""
        clip, row = self.clip, self._row(step)
        rng = np.random.default_rng(clip.seed)
        emulator = Emulator(Game(**clip.rules) if clip.rules else Game(clip.game), rng)
        for action in [*clip.earlier_actions, *self["actions"][:row]]:
            rng.random()  # the player drew its action from the generator that starts episodes
            emulator.step(action)
            if emulator.ended:
                emulator.reset()
        if not np.array_equal(emulator.ram, self.spool.read("ram", row)):
            raise UserError(
                f"Replaying this recording does not lead to its step {step:,}. It was made by "
                "another version of dueling or of ale-py. Record it again."
            )
        return emulator

    def part(self, start: int | None = None, steps: int | None = None) -> "Recording":
        """A copy of `steps` steps from `start`, which is counted as the video shows it."""
        clip = self.clip
        first = 0 if start is None else self._row(start)
        steps = clip.steps - first if steps is None else int(steps)
        require_at_least(1, steps=steps)
        self._row(clip.start + first + steps - 1)
        earlier = clip.earlier_actions + self["actions"][:first].tolist()
        part = Recording(
            replace(clip, start=clip.start + first, steps=steps, earlier_actions=earlier)
        )
        for name in clip.layout():
            for row in range(0, steps, CHUNK):
                rows = slice(first + row, first + min(row + CHUNK, steps))
                part.spool.write(name, row, self.spool.read(name, rows))
        return part

    def _row(self, step: int) -> int:
        first, last = self.clip.start, self.clip.start + self.clip.steps - 1
        if not first <= step <= last:
            raise UserError(f"This recording holds steps {first:,} to {last:,}, not {step:,}.")
        return int(step) - first


def load_recording(path: str | Path) -> Recording:
    path = Path(path)
    if not path.is_file():
        raise UserError(f"There is no file {path}. {_REMEDY}")
    try:
        with zipfile.ZipFile(path) as archive, archive.open("metadata.npy") as member:
            metadata = json.loads(str(np.lib.format.read_array(member)))
        check_format(metadata, path)
        del metadata["format"]
        metadata["viewers"] = [Viewer(*viewer) for viewer in metadata["viewers"]]
        clip = Clip(**metadata)
        if clip.steps < 1 or not clip.viewers:
            raise ValueError("it holds no steps or no agents")
        recording = Recording(clip)
        recording.spool.from_npz(path)
    except UserError:
        raise
    except (zipfile.BadZipFile, KeyError, TypeError, ValueError, EOFError) as error:
        raise UserError(f"{path} is not a whole recording ({error}). {_REMEDY}") from error
    return recording
