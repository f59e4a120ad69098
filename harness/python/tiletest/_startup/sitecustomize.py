"""Enables tiletest in a child process. Python imports this because it is on PYTHONPATH."""

import importlib.machinery
import importlib.util
import os
import sys

_HERE = os.path.dirname(os.path.abspath(__file__))
_OLDEST_PYTHON = (3, 10)


def _import_from(name: str, folders: "list[str]") -> None:
    spec = importlib.machinery.PathFinder.find_spec(name, folders)
    if spec and spec.loader:
        sys.modules[name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)


# The one that this file hides.
_import_from("sitecustomize", [path for path in sys.path if os.path.abspath(path) != _HERE])

if os.environ.get("TILETEST_ENABLED") and sys.version_info >= _OLDEST_PYTHON:
    # The child may be another Python, in which the package is not installed.
    _import_from("tiletest", [os.path.dirname(os.path.dirname(_HERE))])
    sys.modules["tiletest._switch"].inherit()
