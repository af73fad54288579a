"""Finds the module that each family has in a subpackage, so that nothing lists them."""

import importlib
import pkgutil
from types import ModuleType


def modules_in(package: str) -> list[ModuleType]:
    """Imports those whose names do not start with an underscore."""
    found = pkgutil.iter_modules(importlib.import_module(package).__path__)
    return [importlib.import_module(f"{package}.{m.name}") for m in found if m.name[0] != "_"]
