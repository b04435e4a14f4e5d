"""Bringing the settings that an earlier format stored up to date."""

from collections.abc import Mapping
from typing import Any

# For each format: the settings that came after it, at the values that its runs trained with.
_ADDED_AFTER: dict[int, dict[str, Any]] = {
    1: {"advantage_gain": 1.0, "encoder": "nature", "stagger_frames": 0},
}


def migrate(stored: Mapping[str, Any], version: int) -> dict[str, Any]:
    """Settings of format `version` as the current format would store them."""
    settings = dict(stored)
    for older, added in _ADDED_AFTER.items():
        if settings and version <= older:  # an imported agent has none
            settings = added | settings
    return settings
