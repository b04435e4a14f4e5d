"""The JSON header of the .safetensors files that dueling writes. Reading it needs no torch."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import safetensors

from repro.agents.run_files import FORMAT, check_format
from repro.system.errors import UserError

_KEY = "dueling"


def make_header(metadata: Mapping[str, Any]) -> dict[str, str]:
    return {_KEY: json.dumps({"format": FORMAT, **metadata})}


def read_header(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            metadata = json.loads((file.metadata() or {})[_KEY])
    except safetensors.SafetensorError as error:
        raise UserError(
            f"{path} is cut short or is not a .safetensors file ({error}). Copy it again. For "
            "another library's file, see `dueling import`."
        ) from error
    except (KeyError, json.JSONDecodeError) as error:
        raise UserError(f"{path} holds tensors, but dueling did not write it.") from error
    check_format(metadata, path)
    return metadata
