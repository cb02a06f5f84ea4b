"""Notices when a module's file has changed since it was imported, so that its old code runs."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import time
import types
import zlib
from typing import Any

from . import patches
from .protocol import RunReport, StaleModule

_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
# A file's time is coarse, so a file this young can change again and keep its time and size.
_COARSE_TIME_SECS = 2
# Less than an installation takes.
_INSTALLED_CHECK_SECS = 0.2
_MAX_REPORTED = 20
# A string, a comment, or a name.
_TOKEN = re.compile(
    r'"""[\s\S]*?"""|"(?:\\.|[^"\\\n])*"|'
    r"'''[\s\S]*?'''|'(?:\\.|[^'\\\n])*'|"
    r"#.*|(\w+)"
)
_FROM_IMPORT = re.compile(rb"(?m)^from[ \t]+([\w.]+)[ \t]+import\b")


class _SourceFile:
    """A module's file: what it held when it was loaded, and what it holds now."""

    def __init__(self, path: str, is_test: bool) -> None:
        self.path = path
        self.is_test = is_test
        self.is_installed = _is_installed(path)
        self.imports_from: list[str] = []
        """The modules in its `from … import` lines, as written. It holds copies of their names."""
        self._stamp: tuple[int, ...] | None = None
        self._version = 0
        self.loaded = self._read_version()
        self._last_told = self.loaded

    def has_change(self) -> bool:
        """Whether it holds something that was neither loaded nor taken as a change already."""
        try:
            return self._read_version() not in (self._last_told, self.loaded)
        except OSError:  # a deleted file has no newer code
            return False

    def take_change(self) -> bool:
        has_change = self.has_change()
        if has_change:
            self._last_told = self._version
        return has_change

    def _read_version(self) -> int:
        """A checksum of the content. Raises OSError if the file is gone."""
        status = os.stat(self.path)
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if self.is_installed:  # an upgrade rewrites this file, though maybe with the same text
            self._version = status.st_mtime_ns
        elif stamp != self._stamp:
            with open(self.path, "rb") as file:
                source = file.read()
            self._version = zlib.crc32(source)
            self.imports_from = [name.decode() for name in _FROM_IMPORT.findall(source)]
            self._stamp = None if _is_young(status) else stamp
        return self._version


class ModuleWatcher:
    """Watches the code's own modules, and the top module of each installed package.

    A change is reported once, and with the run whose answer it may have spoiled. That is the next
    Python run, unless the run during which the file changed names the module too.
    """

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._files: dict[str, _SourceFile] = {}  # by the module's name
        self._changed_before_run: set[str] = set()
        self._installed_checked_at = 0.0
        self._reloaded: set[str] = set()  # modules whose new version has been loaded
        patches.observe_source_loading(self._on_import)
        patches.call_after_import(
            "_pytest.assertion.rewrite", lambda: patches.observe_pytest_loading(self._on_test)
        )

    def before_run(self) -> None:
        check_installed = self._is_time_to_check_installed()
        self._changed_before_run = {
            name
            for name, file in list(self._files.items())  # a thread may be importing
            if (check_installed or not file.is_installed) and file.has_change()
        }

    def after_run(self, code: str) -> RunReport:
        due = self._changed_before_run | self._named_in(code)
        modules = self._take_changed_modules(due) if due else []
        names = self._take_outdated_names()
        if not (modules or names) or patches.is_autoreload_on(self._shell):
            return {}
        own = [module["name"] for module in modules if not module["is_installed"]]
        return {
            "stale_modules": modules[:_MAX_REPORTED],
            "stale_names": names[:_MAX_REPORTED],
            "modules_to_reload": self._reload_order(own)[:_MAX_REPORTED],
        }

    def own_versions(self) -> dict[str, int]:
        """For each of the code's own modules, the checksum of the source that was loaded."""
        return {name: file.loaded for name, file in self._own_files().items()}

    def _is_time_to_check_installed(self) -> bool:
        """There are dozens of them, so quick runs in a row do not each check them all."""
        now = time.monotonic()
        if now - self._installed_checked_at < _INSTALLED_CHECK_SECS:
            return False
        self._installed_checked_at = now
        return True

    def _on_import(self, name: str, path: str) -> bool:
        """Returns whether the module may come from cached bytecode.

        Python tells old bytecode by the file's size and its time in whole seconds. After a quick
        edit of the same length, even a reload would run the old code.
        """
        if _is_installed(path):
            if "." not in name:
                self._note(name, path, is_test=False)
            return True
        if path.startswith(_STANDARD_LIBRARY):
            return True
        was_loaded = name in self._files
        if not was_loaded or _compiles(path):  # else the reload fails, and the old code stays
            self._note(name, path, is_test=False)
        return not (was_loaded or _is_young(os.stat(path)))

    def _on_test(self, name: str, path: str) -> None:
        if not _is_installed(path):
            self._note(name, path, is_test=True)

    def _note(self, name: str, path: str, is_test: bool) -> None:
        with contextlib.suppress(OSError):
            file = _SourceFile(path, is_test)
            earlier = self._files.get(name)
            if earlier and earlier.path == path and earlier.loaded != file.loaded:
                self._reloaded.add(name)
            self._files[name] = file

    def _own_files(self) -> dict[str, _SourceFile]:
        """Of the modules that are still imported, and not installed."""
        files = list(self._files.items())
        return {name: f for name, f in files if not f.is_installed and _is_imported(name, f)}

    def _named_in(self, code: str) -> set[str]:
        """The modules that the code names, or whose functions or classes it names."""
        files = self._own_files()
        if not files or code.lstrip().startswith(("%%writefile", "%%file")):
            return set()
        words = set(_TOKEN.findall(code))
        for value in [self._shell.user_ns.get(word) for word in words]:
            if type(value) is types.ModuleType:
                words.add(value.__name__.partition(".")[0])
            elif _is_definition(value):
                words.add(str(value.__module__).partition(".")[0])
        runs_tests = "pytest" in words or "unittest" in words
        return {name for name in files if runs_tests or name.partition(".")[0] in words}

    def _take_changed_modules(self, names: set[str]) -> list[StaleModule]:
        return [
            StaleModule(name=name, is_test=file.is_test, is_installed=file.is_installed)
            for name, file in list(self._files.items())
            if name in names and file.take_change() and _is_imported(name, file)
        ]

    def _reload_order(self, changed: list[str]) -> list[str]:
        """These modules and all that copied names from them, each after those that it needs."""
        sources = {name: _sources_of(name, file) for name, file in self._own_files().items()}
        stale = set(changed)
        while more := {name for name in sources if sources[name] & stale} - stale:
            stale |= more
        order: list[str] = []
        while stale:
            ready = {name for name in stale if not sources.get(name, set()) & stale}
            order += sorted(ready or stale)  # none is ready if they import each other
            stale -= set(order)
        return order

    def _take_outdated_names(self) -> list[tuple[str, str]]:
        """A reload does not change the names that `from module import name` has bound."""
        reloaded, self._reloaded = self._reloaded, set()
        if not reloaded:
            return []
        namespaces = {"": self._shell.user_ns}
        for name in self._own_files():
            if name not in reloaded:
                namespaces[f"{name}."] = vars(sys.modules[name])
        return [
            (f"{prefix}{name}", value.__module__)
            for prefix, namespace in namespaces.items()
            for name, value in list(namespace.items())
            if not str(name).startswith("_") and _is_outdated(value, reloaded)
        ]


def _sources_of(name: str, file: _SourceFile) -> set[str]:
    """The full names of the other modules that a module copies names from."""
    parts = name.split(".")
    if os.path.basename(file.path) == "__init__.py":
        parts.append("__init__")
    sources = set()
    for written in file.imports_from:
        rest = written.lstrip(".")
        dots = len(written) - len(rest)
        if rest:  # `from . import module` binds the module itself, which a reload updates
            sources.add(".".join([*parts[:-dots], rest]) if dots else rest)
    return sources - {name}


def _is_outdated(value: Any, reloaded: set[str]) -> bool:
    if not _is_definition(value) or value.__module__ not in reloaded:
        return False
    return getattr(sys.modules.get(value.__module__), value.__qualname__, value) is not value


def _is_definition(value: Any) -> bool:
    # Not `isinstance`, which would run the code of a proxy object.
    return issubclass(type(value), (type, types.FunctionType))


def _is_imported(name: str, file: _SourceFile) -> bool:
    return getattr(sys.modules.get(name), "__file__", None) == file.path


def _compiles(path: str) -> bool:
    try:
        with open(path, "rb") as file:
            compile(file.read(), path, "exec", dont_inherit=True)
    except (SyntaxError, ValueError):
        return False
    return True


def _is_installed(path: str) -> bool:
    return f"-packages{os.sep}" in path


def _is_young(status: os.stat_result) -> bool:
    return abs(time.time() - status.st_mtime) < _COARSE_TIME_SECS
