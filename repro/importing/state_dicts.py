"""Reading another library's file as plain tensors, without that library and without its pickles."""

import io
import json
import pickle
import re
import struct
import warnings
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from repro.importing.old_torch_files import load_old_file
from repro.system.errors import UserError

READABLE = (
    "dueling imports from Stable-Baselines3, sb3-contrib, CleanRL, PFRL, Tianshou and Kaixhin's "
    "Rainbow. For any other network, see repro.agent_from_module."
)

_LARGEST_BYTES = 10**9
_TORCH_STARTS = (b"PK\x03\x04", b"\x80\x02")
_OTHER_STARTS = {
    b"\x81\xa6params": "a JAX (Flax) file, such as CleanRL's JAX scripts write",
    b"\x89HDF": "an HDF5 file, such as Keras writes",
    b"version https://git-lfs": "a Git LFS pointer, not the file itself",
    b"\x80": "a pickle or other serialised object, which is never run",
}
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, struct.error),
    *(EOFError, IndexError, OSError, RuntimeError, ValueError),
)
# torch.compile puts the first into the names of weights, and DataParallel the second.
_WRAPPERS = re.compile(r"^(module\.|_orig_mod\.)+|(?<=\.)_orig_mod\.")
# Where a dict that also holds settings or an optimiser keeps the weights. The first is CleanRL's.
_WEIGHTS_KEYS = ("model_weights", "state_dict", "model_state_dict", "model")


class Layer(NamedTuple):
    name: str
    weight: Tensor
    bias: Tensor


@dataclass
class Saved:
    """A file's tensors, and the plain facts that it records beside them.

    It notes which tensors have been taken, so that no layer can be left out in silence.
    """

    path: Path
    tensors: dict[str, Tensor]
    facts: dict[str, Any] = field(default_factory=dict)
    _taken: set[str] = field(default_factory=set)

    def has(self, *prefixes: str) -> bool:
        """Whether each of `prefixes` begins some tensor's name."""
        return all(any(name.startswith(prefix) for name in self.tensors) for prefix in prefixes)

    def take(self, name: str) -> Tensor:
        if name not in self.tensors:
            raise UserError(f"it has no tensor {name}, so its network is not the library's own")
        self._taken.add(name)
        return self.tensors[name].detach().float()

    def layers(self, *names: str) -> list[Layer]:
        """Each layer's weight and bias. A noisy layer gives its means."""
        found = []
        for name in names:
            spellings = [name + ".{}", name + ".mu.{}", name + ".{}_mu"]  # plain, PFRL, Kaixhin
            used = next((s for s in spellings if s.format("weight") in self.tensors), spellings[0])
            found.append(Layer(name, *(self.take(used.format(p)) for p in ("weight", "bias"))))
            noise = ("sigma.", "weight_sigma", "bias_sigma", "weight_epsilon", "bias_epsilon")
            self.ignore(*(f"{name}.{part}" for part in noise))
        return found

    def ignore(self, *prefixes: str) -> None:
        """Pass over tensors that play no part in acting, such as a target network's."""
        self._taken |= {name for name in self.tensors if name.startswith(prefixes)}

    def left_over(self) -> list[str]:
        return [name for name in self.tensors if name not in self._taken]


def read_saved(path: Path) -> Saved:
    if path.is_dir():  # an unpacked Stable-Baselines3 archive, or the folder that PFRL saves
        inside = [path / name for name in ("policy.pth", "model.pt") if (path / name).is_file()]
        if not inside:
            raise UserError(f"{path} is a folder. Give the file in it that holds the weights.")
        path = inside[0]
    zipped = _first_bytes(path).startswith(b"PK")
    try:
        if zipped:
            source, facts = _unpacked(path)
            with warnings.catch_warnings(action="ignore"):  # about older formats, which do load
                loaded = torch.load(source, map_location="cpu", weights_only=True)
        else:
            loaded, facts = load_old_file(path), {}
    except UserError:
        raise
    except pickle.UnpicklingError as error:
        raise UserError(
            f"{path} holds pickled objects, such as a whole model, which are never run. "
            "Save the network's state_dict() instead."
        ) from error
    except _DAMAGE as error:
        raise UserError(f"{path} is cut short or damaged. Copy it again.") from error
    if not isinstance(loaded, Mapping):
        raise UserError(f"{path} is a {type(loaded).__name__}, not a state dict. {READABLE}")
    if isinstance(loaded.get("args"), Mapping):
        facts = dict(loaded["args"])
    weights = next((loaded[k] for k in _WEIGHTS_KEYS if isinstance(loaded.get(k), Mapping)), loaded)
    tensors = {_WRAPPERS.sub("", str(k)): t for k, t in weights.items() if isinstance(t, Tensor)}
    if not tensors:
        keys = ", ".join(map(str, loaded))[:80] or "nothing"
        raise UserError(f"{path} is a dict of {keys}, with no weights at its top. {READABLE}")
    return Saved(path, tensors, facts)


def _first_bytes(path: Path) -> bytes:
    """They must be those of a file that torch can read."""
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
    return start


def _unpacked(path: Path) -> tuple[Path | io.BytesIO, dict[str, Any]]:
    """The torch file in a zip, with the facts in any `data` that Stable-Baselines3 put beside it.

    That is JSON. The pickles in it stay undecoded strings.
    """
    with zipfile.ZipFile(path) as archive:
        names = archive.namelist()
        if sum(member.file_size for member in archive.infolist()) > _LARGEST_BYTES:
            raise UserError(f"{path} unpacks to over 1 GB, which none of these networks needs.")
        if any(name.endswith("/constants.pkl") for name in names):
            raise UserError(
                f"{path} is a TorchScript program, which torch no longer reads. With the torch "
                "that wrote it, save torch.jit.load(FILE).state_dict() and import that."
            )
        if any(name.endswith("/data.pkl") for name in names):  # torch's own zip
            data = path.with_name("data")
            unpacked = path.name == "policy.pth" and data.is_file()
            return path, _facts(data.read_bytes()) if unpacked else {}
        # An archive that was unpacked and zipped again has its files in a folder.
        policies = [name for name in names if name.split("/")[-1] == "policy.pth"]
        if len(policies) != 1:
            raise UserError(
                f"{path} is a zip of {', '.join(names)[:80]}. Unpack it, and give the file that "
                "holds one agent's weights."
            )
        data_name = policies[0].removesuffix("policy.pth") + "data"
        facts = _facts(archive.read(data_name)) if data_name in names else {}
        return io.BytesIO(archive.read(policies[0])), facts


def _facts(text: bytes) -> dict[str, Any]:
    facts = json.loads(text)
    if not isinstance(facts, dict):
        raise ValueError("The settings are not a JSON object.")
    return facts
