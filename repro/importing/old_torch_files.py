"""The format that torch wrote before version 1.6, which its safe loader refuses.

Such a file is five pickles, the fourth of them the saved object, and then each storage's numbers.
"""

import pickle
from collections import OrderedDict
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import torch
from torch import Tensor

_MAGIC = 0x1950A86A20F9469CFC6C
_DTYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ShortStorage": torch.int16,
    "CharStorage": torch.int8,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class _ForeignObjectError(pickle.UnpicklingError):
    pass


@dataclass
class _View:
    """Stands for a tensor while the pickle is read, so that the pickle cannot call into torch."""

    key: str
    offset: int
    size: tuple[int, ...]
    stride: tuple[int, ...]


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], dtypes: dict[str, torch.dtype]) -> None:
        super().__init__(file, encoding="utf-8")
        self._dtypes = dtypes

    def find_class(self, module: str, name: str) -> Any:
        match module, name:
            case "collections", "OrderedDict":
                return OrderedDict
            case "torch._utils", "_rebuild_tensor" | "_rebuild_tensor_v2":
                return lambda *arguments: _View(*arguments[:4])
            case "torch._utils", "_rebuild_parameter":
                return lambda view, *_: view
            case "torch", _ if name in _DTYPES:
                return name
        raise _ForeignObjectError(f"{module}.{name}")

    def persistent_load(self, identity: Any) -> str:
        _, storage_type, key, _, _, part = identity
        if part is not None:
            raise ValueError("A storage is part of another.")
        self._dtypes[key] = _DTYPES[storage_type]
        return key


def load_old_file(path: Path) -> Any:
    """It raises `pickle.UnpicklingError` if the file holds more than tensors and plain data."""
    dtypes: dict[str, torch.dtype] = {}
    try:
        with path.open("rb") as file:
            if _Unpickler(file, dtypes).load() != _MAGIC:
                raise _ForeignObjectError("The pickle is not torch's.")
            _, _, saved, keys = (_Unpickler(file, dtypes).load() for _ in range(4))
            size = path.stat().st_size
            return _filled(saved, {key: _storage(file, dtypes[key], size) for key in keys})
    except _ForeignObjectError:
        raise
    except Exception as error:  # a damaged pickle can fail in any way
        raise ValueError("The file is damaged.") from error


def _storage(file: IO[bytes], dtype: torch.dtype, file_size: int) -> Tensor:
    length = int.from_bytes(file.read(8), "little") * dtype.itemsize
    if file.tell() + length > file_size:
        raise EOFError
    if not length:
        return torch.empty(0, dtype=dtype)
    return torch.frombuffer(bytearray(file.read(length)), dtype=dtype)


def _filled(saved: Any, storages: dict[str, Tensor]) -> Any:
    if isinstance(saved, _View):
        return storages[saved.key].as_strided(saved.size, saved.stride, saved.offset)
    if isinstance(saved, dict):
        return {key: _filled(value, storages) for key, value in saved.items()}
    return saved
