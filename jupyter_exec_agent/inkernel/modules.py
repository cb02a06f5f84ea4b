"""Notices when a module's file has changed since it was imported, so that its old code runs."""

from __future__ import annotations

import contextlib
import os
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
_MAX_REPORTED = 20


class _SourceFile:
    """A module's file: what it held when it was loaded, and what it holds now."""

    def __init__(self, path: str, is_test: bool) -> None:
        self.path = path
        self.is_test = is_test
        self.is_installed = _is_installed(path)
        self._stamp: tuple[int, ...] | None = None
        self._version = 0
        self.loaded = self._read_version()
        self._last_seen = self.loaded

    def take_change(self) -> bool:
        """Whether it has changed since the last call, to something else than was loaded."""
        try:
            version = self._read_version()
        except OSError:  # a deleted file has no newer code
            return False
        is_new = version not in (self._last_seen, self.loaded)
        self._last_seen = version
        return is_new

    def _read_version(self) -> int:
        """A checksum of the content. Raises OSError if the file is gone."""
        status = os.stat(self.path)
        stamp = (status.st_mtime_ns, status.st_ctime_ns, status.st_size)
        if self.is_installed:  # an upgrade rewrites this file, though maybe with the same text
            return status.st_mtime_ns
        if stamp != self._stamp:
            with open(self.path, "rb") as file:
                self._version = zlib.crc32(file.read())
            self._stamp = None if _is_young(status) else stamp
        return self._version


class ModuleWatcher:
    """Watches the code's own modules, and the top module of each installed package."""

    def __init__(self, shell: Any) -> None:
        self._shell = shell
        self._files: dict[str, _SourceFile] = {}  # by the module's name
        self._reloaded: set[str] = set()  # modules whose new version has been loaded
        patches.observe_source_loading(self._on_import)
        patches.call_after_import(
            "_pytest.assertion.rewrite", lambda: patches.observe_pytest_loading(self._on_test)
        )

    def report(self) -> RunReport:
        """What has gone stale since the last call."""
        modules = self._take_changed_modules()
        names = self._take_outdated_names()
        report: RunReport = {}
        if (modules or names) and not patches.is_autoreload_on(self._shell):
            report["stale_modules"] = modules[:_MAX_REPORTED]
            report["stale_names"] = names[:_MAX_REPORTED]
        return report

    def _on_import(self, name: str, path: str) -> bool:
        """Returns whether the module may come from cached bytecode.

        Python tells old bytecode by the file's size and its time in whole seconds. After a quick
        edit of the same length, even a reload would run the old code.
        """
        if path.startswith(_STANDARD_LIBRARY) and not _is_installed(path):
            return True
        if _is_installed(path):
            if "." not in name:
                self._note(name, path, is_test=False)
            return True
        was_loaded = name in self._files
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

    def _take_changed_modules(self) -> list[StaleModule]:
        return [
            StaleModule(name=name, is_test=file.is_test, is_installed=file.is_installed)
            for name, file in list(self._files.items())  # a thread may be importing
            if file.take_change() and getattr(sys.modules.get(name), "__file__", None) == file.path
        ]

    def _take_outdated_names(self) -> list[tuple[str, str]]:
        """A reload does not change the names that `from module import name` has bound."""
        reloaded, self._reloaded = self._reloaded, set()
        if not reloaded:
            return []
        namespaces = {"": self._shell.user_ns}
        for name, file in list(self._files.items()):
            if not file.is_installed and name not in reloaded and name in sys.modules:
                namespaces[f"{name}."] = vars(sys.modules[name])
        return [
            (f"{prefix}{name}", value.__module__)
            for prefix, namespace in namespaces.items()
            for name, value in list(namespace.items())
            if not str(name).startswith("_") and _is_outdated(value, reloaded)
        ]


def _is_outdated(value: Any, reloaded: set[str]) -> bool:
    # Not `isinstance`, which would run the code of a proxy object.
    if not issubclass(type(value), (type, types.FunctionType)) or value.__module__ not in reloaded:
        return False
    return getattr(sys.modules.get(value.__module__), value.__qualname__, value) is not value


def _is_installed(path: str) -> bool:
    return f"-packages{os.sep}" in path


def _is_young(status: os.stat_result) -> bool:
    return abs(time.time() - status.st_mtime) < _COARSE_TIME_SECS
