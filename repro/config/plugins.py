"""Plug-ins: encoders, aggregators and losses that users register from files of their own.

A file is run only when the user names it. Checkpoints and configs store just the registered names.
"""

import functools
import hashlib
import importlib.util
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from repro.system.errors import UserError

PluginFiles = str | Path | Sequence[str | Path] | None

# Each key is also the name of the setting that chooses one.
BUILT_IN = {
    "encoder": ("nature",),
    "aggregator": ("mean", "max", "naive"),
    "loss": ("huber", "squared"),
}

_registered: dict[tuple[str, str], Callable[..., Any]] = {}
_files: dict[tuple[str, str], Path] = {}
_loaded: dict[Path, bytes] = {}


def register_encoder[Thing: Callable](name: str) -> Callable[[Thing], Thing]:
    """Register a class or function that takes no arguments and gives a torch module.

    The module maps scaled float frames [B, 4, 84, 84] to features [B, ...].
    """
    return _register("encoder", name)


def register_aggregator[Thing: Callable](name: str) -> Callable[[Thing], Thing]:
    """Register a function from V [B, 1] and A [B, actions] to Q [B, actions]."""
    return _register("aggregator", name)


def register_loss[Thing: Callable](name: str) -> Callable[[Thing], Thing]:
    """Register a function that gives each transition's loss [B].

    It gets Q of the action taken [B], its target [B] and the network's `Streams` for the batch.
    """
    return _register("loss", name)


def _register[Thing: Callable](role: str, name: str) -> Callable[[Thing], Thing]:
    if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z0-9][\w-]{0,39}", name, re.ASCII)):
        raise UserError(
            f'A name has up to 40 letters, digits, - and _, as in @register_{role}("mine").'
        )
    if name in BUILT_IN[role]:
        raise UserError(f"{name} is a built-in {role}. Register yours under another name.")

    def register(thing: Thing) -> Thing:
        _registered[role, name] = thing
        _files.pop((role, name), None)
        return thing

    return register


def load_plugins(files: PluginFiles) -> None:
    """Run each file, unless it has already been run as it now stands."""
    owners: dict[tuple[str, str], Path] = {}
    for file in [files] if isinstance(files, str | Path) else files or []:
        path = Path(file).resolve()
        if not (path.is_file() and path.suffix == ".py"):
            raise UserError(f"The plug-in {file} is not a Python file that exists.")
        source = path.read_bytes()
        if _loaded.get(path) != source or path not in _files.values():
            before = dict(_registered)
            _run(path, source)
            _files.update(
                {k: path for k, thing in _registered.items() if before.get(k) is not thing}
            )
            _loaded[path] = source
        own = [key for key, origin in _files.items() if origin == path]
        if not own:
            raise UserError(f"The plug-in {file} registers no encoder, aggregator or loss.")
        for role, name in own:
            if owners.setdefault((role, name), path) != path:
                raise UserError(f"{owners[role, name]} and {path} both register the {role} {name}.")


def _run(path: Path, source: bytes) -> None:
    name = f"dueling_plugin_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except Exception as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(path)
        ]
        where = f"{path}, line {lines[-1]}" if lines else path
        raise UserError(f"The plug-in {where}, failed: {type(error).__name__}: {error}") from error


def find_plugin(role: str, name: str) -> Callable[..., Any]:
    if (role, name) not in _registered:
        known = ", ".join([*BUILT_IN[role], *(n for r, n in _registered if r == role)])
        raise UserError(
            f"The {role} {name!r} is not one of {known}. If a plug-in registers it, give that "
            "file with --plugin FILE.py."
        )
    return _registered[role, name]


def plugins_in(settings: Mapping[str, Any]) -> dict[str, str]:
    """The names in `settings` that are not built in, by role."""
    named = {role: settings[role] for role in BUILT_IN if role in settings}
    return {role: name for role, name in named.items() if name not in BUILT_IN[role]}


def loaded_files() -> list[Path]:
    """Every plug-in file that has been run here, for another process to run too."""
    return list(dict.fromkeys(_files.values()))


def files_for(settings: Mapping[str, Any]) -> list[Path]:
    """The plug-in files that another process must load in order to train with `settings`."""
    files = []
    for role, name in plugins_in(settings).items():
        find_plugin(role, name)
        if (role, name) not in _files:
            raise UserError(
                f"A sweep's workers cannot see the {role} {name}. Register it in a file, and give "
                "that file as the plugin."
            )
        files.append(_files[role, name])
    return list(dict.fromkeys(files))


def takes_plugin[Result](function: Callable[..., Result]) -> Callable[..., Result]:
    """Add the keyword `plugin`: files that are loaded before `function` runs."""

    @functools.wraps(function)
    def call(*arguments: Any, plugin: PluginFiles = None, **keywords: Any) -> Result:
        load_plugins(plugin)
        return function(*arguments, **keywords)

    add_keyword(call, "plugin", PluginFiles, None)
    return call


def add_keyword(function: Any, name: str, annotation: Any, default: Any) -> None:
    """Show one more keyword, or a new form of one, in a wrapper's signature."""
    signature = inspect.signature(function)
    new = inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )
    parameters: Iterable[inspect.Parameter] = {**signature.parameters, name: new}.values()
    function.__signature__ = signature.replace(parameters=sorted(parameters, key=lambda p: p.kind))
    function.__annotations__ = {**function.__annotations__, name: annotation}
