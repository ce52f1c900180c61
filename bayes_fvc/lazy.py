"""Libraries that are slow to import, or optional, and so wait for their first use.

The package's own modules wait through their folder's `__init__.pyi`, which keeps their types. Only
`cli/`, whose `--help` must import next to nothing, defers them in this way too.
"""

from importlib import import_module
from typing import Any


class Library:
    """Stands for a module, as in `pm = Library("pymc")`.

    Unlike `lazy_loader.load`, it is safe between threads before Python 3.12.3, and it leaves
    nothing in `sys.modules` for another library's search to set off.
    """

    def __init__(self, name: str) -> None:
        self.__name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # such as pickle and doctest ask of every global
            raise AttributeError(attribute)
        return getattr(import_module(self.__name), attribute)
