"""The trained agents that install with the package."""

from pathlib import Path

SHIPPED = Path(__file__).parent.parent / "checkpoints"


def shipped_agents() -> dict[str, Path]:
    """Each shipped name with its folder, which is laid out like a run's."""
    return {path.parent.name: path.parent for path in sorted(SHIPPED.glob("*/latest.safetensors"))}
