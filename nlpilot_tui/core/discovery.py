"""Find a package's modules, so that adding a tool, feature or command means adding one file."""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType
from typing import TypeVar

T = TypeVar("T")


def module_names(package: ModuleType) -> list[str]:
    return [found.name for found in pkgutil.iter_modules(package.__path__) if not found.ispkg]


def members(package: ModuleType, kind: type[T]) -> list[T]:
    """Every module-level instance of `kind` in the package, once each, in a stable order."""
    return list({id(value): value for value in _values(package) if isinstance(value, kind)}.values())


def _values(package: ModuleType) -> Iterator[object]:
    for name in module_names(package):
        yield from vars(importlib.import_module(f"{package.__name__}.{name}")).values()
