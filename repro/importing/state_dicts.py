"""Reading another library's file as plain tensors, without that library and without its pickles."""

import io
import json
import pickle
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from repro.system.errors import UserError

READABLE = "dueling imports Stable-Baselines3 DQN, A2C and PPO, CleanRL DQN and PFRL dueling files."

_LARGEST_BYTES = 10**9
_TORCH_STARTS = (b"PK\x03\x04", b"\x80\x02")
_OTHER_STARTS = {
    b"\x81\xa6params": "a JAX (Flax) file, such as CleanRL's JAX scripts write",
    b"\x89HDF": "an HDF5 file, such as Keras writes",
    b"version https://git-lfs": "a Git LFS pointer, not the file itself",
    b"\x80": "a pickle or other serialised object, which is never run",
}


def read_state_dict(path: Path) -> tuple[dict[str, Tensor], dict[str, Any]]:
    """The tensors by name, and the plain facts that a Stable-Baselines3 archive adds."""
    if not path.is_file():
        raise UserError(f"There is no file {path}.")
    with path.open("rb") as file:
        start = file.read(32)
    if not start.startswith(_TORCH_STARTS):
        kinds = [kind for magic, kind in _OTHER_STARTS.items() if start.startswith(magic)]
        kind = kinds[0] if kinds else "no torch file"
        if start[8:10] == b'{"':
            kind = "a .safetensors file. If dueling wrote it, it needs no import"
        raise UserError(f"{path} is {kind}. {READABLE}")
    try:
        source, facts = _unpacked(path) if start.startswith(b"PK") else (path, {})
        loaded = torch.load(source, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{path} holds pickled objects, such as a whole model, which are never run. "
            "Save the network's state_dict() instead."
        ) from error
    except (zipfile.BadZipFile, RuntimeError, EOFError, json.JSONDecodeError) as error:
        raise UserError(f"{path} is cut short or damaged. Copy it again.") from error
    if isinstance(loaded, Mapping) and "model_weights" in loaded:
        raise UserError(f"{path} is a CleanRL C51 agent. {READABLE}")
    if not (isinstance(loaded, Mapping) and all(isinstance(t, Tensor) for t in loaded.values())):
        keys = f" with {', '.join(map(str, loaded))[:80]}" if isinstance(loaded, Mapping) else ""
        raise UserError(f"{path} is a {type(loaded).__name__}{keys}, no state dict. {READABLE}")
    return {str(name): tensor for name, tensor in loaded.items()}, facts


def _unpacked(path: Path) -> tuple[Path | io.BytesIO, dict[str, Any]]:
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if any(name.endswith("/data.pkl") for name in names):
            return path, {}  # torch's own zip
        if "policy.pth" not in names:
            raise UserError(
                f"{path} is a zip of {', '.join(names)[:80]}, with no agent. {READABLE}"
            )
        if max(archive.getinfo(name).file_size for name in names) > _LARGEST_BYTES:
            raise UserError(f"{path} unpacks to over 1 GB, which no Atari network of these needs.")
        # `data` is JSON. The pickles in it stay undecoded strings.
        facts = json.loads(archive.read("data")) if "data" in names else {}
        return io.BytesIO(archive.read("policy.pth")), facts
