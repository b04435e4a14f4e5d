"""The Q-learner as training runs it, with each batch prepared a round before its update."""

import copy
import math
import weakref
from functools import partial
from typing import Any

import numpy as np
import torch

from repro import schedules
from repro.config.plugins import plugins_in
from repro.config.settings import Settings
from repro.learners import State
from repro.networks import Network
from repro.qlearning import Prepared, QLearner
from repro.replay import Batch
from repro.speed.cuda_graphs import Graphed
from repro.speed.mixed_precision import prefixed, under
from repro.training.averaging import WeightAverage


class PipelinedQLearner(QLearner):
    """`start_learning` may run on one thread while another calls `prepare`, `act` and `observe`.

    The first has the online network to itself. The second has the replay, the target network and
    the actor, which is a copy of the online network as the round began. They meet only in
    `end_round`, so timing cannot change the result.
    """

    def __init__(self, settings: Settings, action_count: int, rng: np.random.Generator) -> None:
        super().__init__(settings, action_count, rng)
        self.actor = copy.deepcopy(self.target)
        self.average = WeightAverage(self.weights.master, settings.average_frames)
        self._this_round: list[tuple[np.ndarray, Prepared]] = []  # with the transitions' ids
        self._next_round: list[tuple[np.ndarray, Prepared]] = []
        self._batches_drawn = 0
        # A graph replays kernels without their Python, which a plug-in may depend on.
        if settings.compile and self.device.type == "cuda" and not plugins_in(vars(settings)):
            for name in ("greedy", "next_q", "update"):
                # A bound method would make a cycle, and keep the replay in memory after the run.
                function = partial(getattr(QLearner, name), weakref.proxy(self))
                setattr(self, name, Graphed(function, self.device))

    @property
    def network(self) -> Network:
        return self.average.network

    def learn(self) -> None:
        while self._this_round:
            self.learn_from(*self._this_round.pop(0))

    def start_learning(self) -> bool:
        """Take the updates that last as long as the round's other work. True if any are left."""
        # With `early_argmax`, preparing a batch takes about as long as learning from it, and
        # otherwise half as long. A fixed split, unlike a race, gives the same weights every time.
        count = len(self._this_round)
        for _ in range(count if self.settings.early_argmax else math.ceil(count / 2)):
            self.learn_from(*self._this_round.pop(0))
        return bool(self._this_round)

    def prepare(self) -> None:
        frames = self.frames + self.settings.frames_per_round  # as this round ends
        while self._batches_drawn < schedules.updates_due(self.settings, frames):
            drawn = self.draw(frames)
            if drawn is None:
                break
            self._next_round.append(drawn)
            self._batches_drawn += 1

    def end_round(self) -> None:
        self._this_round, self._next_round = self._next_round, []
        if self._this_round and not self.updates and self.centres_inputs:
            self.centre_inputs()
            self._this_round = [
                (ids, Prepared(old.batch, *self.next_q(old.batch.s_t), old.importance))
                for ids, old in self._this_round
            ]
        super().end_round()
        self.weights.copy_to(self.actor)
        self.average.follow(self.frames - self.settings.frames_per_round, self.frames)

    def start_from(self, weights: State) -> None:
        super().start_from(weights)
        for network in (self.actor, self.average.network):
            network.load_state_dict(weights)

    def state(self) -> State:
        return super().state() | prefixed("average", self.network.state_dict())

    def restore(self, tensors: State) -> None:
        super().restore(tensors)
        self.actor.load_state_dict(under("master", tensors))
        self.network.load_state_dict(under("average", tensors))
        self._batches_drawn = self.updates

    def work_in_hand(self) -> State:
        work = super().work_in_hand() | {"batches": torch.tensor(len(self._this_round))}
        for number, (ids, prepared) in enumerate(self._this_round):
            parts: dict[str, Any] = {**prepared._asdict(), **prepared.batch._asdict()}
            tensors = {name: part for name, part in parts.items() if torch.is_tensor(part)}
            work |= prefixed(str(number), tensors | {"ids": torch.from_numpy(ids)})
        return work

    def take_up(self, work: State | None) -> None:
        super().take_up(work)
        if work is not None:
            numbers = range(int(work["batches"]))
            self._this_round = [self._saved_batch(under(str(number), work)) for number in numbers]
            self._batches_drawn += len(numbers)

    def _saved_batch(self, saved: State) -> tuple[np.ndarray, Prepared]:
        parts = {name: tensor.to(self.device) for name, tensor in saved.items()}
        for name in ("s_tm1", "s_t"):
            parts[name] = parts[name].contiguous(memory_format=torch.channels_last)
        batch = Batch(*(parts[name] for name in Batch._fields))
        optional = parts.get("q_online_t"), parts.get("importance")
        return saved["ids"].numpy(), Prepared(batch, parts["q_target_t"], *optional)
