"""Running the `.py` files that configs name, as modules that can import their siblings."""

from __future__ import annotations

import hashlib
import importlib
import importlib.machinery
import sys
import threading
import uuid
from dataclasses import dataclass, field
from pathlib import Path
from types import ModuleType
from weakref import WeakKeyDictionary

_readings = ["", ""]  # the present reading of a config, and that of the last file to run


@dataclass(frozen=True)
class UserFile:
    path: str
    source: str
    reading: str = field(default_factory=lambda: _readings[0])
    """Which reading of a config named it. A file runs once for each, however often it is named."""


_modules: dict[UserFile, ModuleType] = {}
_introduced: dict[str, ModuleType] = {}  # what this module has put in sys.modules
_classes: WeakKeyDictionary[type, UserFile] = WeakKeyDictionary()
_running = threading.RLock()  # a file changes sys.path and sys.modules while it runs


def forget_files() -> None:
    """Have files run again when they are next named, since the data that they load may change."""
    _readings[0] = uuid.uuid4().hex


def run_file(file: UserFile) -> ModuleType:
    with _running:
        return _run_file(file)


def _run_file(file: UserFile) -> ModuleType:
    folder = Path(file.path).parent
    if file.reading != _readings[1]:
        _readings[1] = file.reading
        _modules.clear()
        withdraw_modules()
    withdraw_modules(but_in=folder)
    if file in _modules:
        module = _modules[file]
        if _is_free(module.__name__):
            sys.modules[module.__name__] = _introduced[module.__name__] = module
        return module
    before = set(sys.modules)
    sys.path.insert(0, str(folder))
    importlib.invalidate_caches()
    module = ModuleType(_name_for(file))
    module.__file__ = file.path
    sys.modules[module.__name__] = _introduced[module.__name__] = module
    try:
        exec(compile(file.source, file.path, "exec", dont_inherit=True), vars(module))
    except BaseException:
        del sys.modules[module.__name__], _introduced[module.__name__]
        raise
    finally:
        sys.path.remove(str(folder))
        if str(folder) not in sys.path:
            sys.path.append(str(folder))  # for imports inside its functions
        for name in set(sys.modules) - before:
            place = folder.joinpath(*name.split("."))
            own = (f"{place}.py", str(place / "__init__.py"))
            if getattr(sys.modules[name], "__file__", None) in own:
                _introduced[name] = sys.modules[name]
    for member in vars(module).values():
        if isinstance(member, type) and member.__module__ == module.__name__:
            _classes[member] = file
    _modules[file] = module
    return module


def file_of(cls: type) -> UserFile | None:
    """The file that defined a class, if a config named it."""
    return _classes.get(cls)


def introduced_modules() -> list[ModuleType]:
    """The files' modules and their siblings, which another machine could not import."""
    return [module for name, module in [*_introduced.items()] if sys.modules.get(name) is module]


def withdraw_modules(but_in: Path | None = None) -> None:
    """Free the names of other folders' modules: two projects may each have a `helper.py`."""
    for module in introduced_modules():
        file = Path(str(module.__file__))
        depth = module.__name__.count(".") + (file.name == "__init__.py")
        if file.parents[depth] != but_in:
            del sys.modules[module.__name__], _introduced[module.__name__]


def _is_free(name: str) -> bool:
    return name not in sys.modules or sys.modules[name] is _introduced.get(name)


def _name_for(file: UserFile) -> str:
    """The name that `import` would give it, since caches such as numba's record that."""
    stem = Path(file.path).stem
    if stem.isidentifier() and stem not in sys.stdlib_module_names and _is_free(stem):
        elsewhere = [folder for folder in sys.path if Path(folder).name == "site-packages"]
        if importlib.machinery.PathFinder.find_spec(stem, elsewhere) is None:
            return stem
    return f"psokit_file_{hashlib.sha256(file.path.encode()).hexdigest()[:16]}"
