"""What changes over a run. All of it follows from the frame count alone, so a shorter or a
resumed run behaves as a long, unbroken one does."""

from repro.config.settings import Settings


def epsilon(settings: Settings, frames: int) -> float:
    """Linear from 1 to `final_epsilon`, from the start of learning."""
    share = _share(frames - settings.learning_starts_frames, settings.epsilon_decay_frames)
    return 1 + share * (settings.final_epsilon - 1)


def longest_random_steps(settings: Settings, frames: int) -> int:
    """Held actions find the first rewards. Once epsilon has settled they only spoil good play."""
    settled = settings.learning_starts_frames + settings.epsilon_decay_frames
    return settings.longest_random_steps if frames < settled else 1


def n_step(settings: Settings, frames: int) -> int:
    return round(_annealed(settings, frames, settings.n_step, settings.final_n_step))


def learning_rate(settings: Settings, frames: int) -> float:
    return _annealed(settings, frames, settings.learning_rate, settings.final_learning_rate)


def importance_exponent(settings: Settings, frames: int) -> float:
    """Linear from `importance_exponent` to 1."""
    first = settings.importance_exponent
    return first + (1 - first) * _share(frames, settings.importance_anneal_frames)


def updates_due(settings: Settings, frames: int) -> int:
    """How many updates belong to this many frames, whatever the number of envs."""
    return max(0, frames - settings.learning_starts_frames) // settings.update_period_frames


def crossed(period: int, before: int, after: int) -> bool:
    """Whether a multiple of `period` lies in (before, after]."""
    return after // period > before // period


def _annealed(settings: Settings, frames: int, first: float, final: float | None) -> float:
    """Geometric from `first` to `final`."""
    start, end = settings.anneal_start_frames, settings.anneal_end_frames
    if final is None:
        return first
    return first * (final / first) ** _share(frames - start, end - start)


def _share(done: int, whole: int) -> float:
    return min(max(done / max(whole, 1), 0.0), 1.0)
