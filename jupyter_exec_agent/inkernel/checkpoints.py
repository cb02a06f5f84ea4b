"""The kernel's side of checkpoints. docs/architecture.md has an overview."""

from __future__ import annotations

from typing import Any

from . import patches
from .bash import Bash
from .bindings import Bindings
from .modules import ModuleWatcher
from .part_sender import TooLarge
from .protocol import KEY, CheckpointFolders, RestoreReport, RestoreSetup, SaveAnswer, SaveArguments
from .restoring import Restorer
from .save_guard import SaveGuard, Stopped
from .saving import Save
from .streams import Streams
from .surroundings import Places


class Checkpoints:
    """Saves and restores the user's state. Only a local kernel has one."""

    def __init__(
        self,
        kernel: Any,
        bash: Bash,
        streams: Streams,
        modules: ModuleWatcher,
        folders: CheckpointFolders,
    ) -> None:
        self._shell = kernel.shell
        self._bash = bash
        self._streams = streams
        self._modules = modules
        self._folders = folders
        self._bindings = Bindings(self._shell)
        self._large_names: list[str] = []
        self._guard: SaveGuard | None = None
        self._is_cell_waiting = False
        self._places: Places | None = None
        patches.observe_arriving_requests(kernel, self._on_request_arrived)

    def before_code(self) -> None:
        """The kernel enters its session after it is set up, so its start is noted only now."""
        if self._places is None:
            folders = self._folders
            self._places = Places(self._bash, folders["workspace"], folders["private"])
            self._restorer = Restorer(
                self._shell, self._bindings, self._places, self._modules, folders["lent"]
            )

    def after_code(self, request_id: str, code: str) -> None:
        self._bindings.after_code(request_id, code)

    def save(self, arguments: SaveArguments) -> SaveAnswer:
        self.before_code()
        assert self._places is not None
        self._bindings.rename_runs(arguments["run_ids"])
        if self._bindings.last_run_id not in (None, *arguments["recent_run_ids"]):
            return SaveAnswer(outcome="stopped")  # a person's cell has run, unknown to the server
        self._guard = guard = SaveGuard(arguments["max_memory_bytes"])
        if self._is_cell_waiting:
            guard.stop()
        try:
            with self._streams.muted(), guard.connected(arguments["socket"]):
                save = Save(
                    self._bindings,
                    guard,
                    arguments["max_bytes"],
                    arguments["thorough"],
                    self._large_names,
                )
                return save.run(self._places.current(), self._modules.own_versions())
        except Stopped:
            return SaveAnswer(outcome="stopped")
        except TooLarge:
            return SaveAnswer(outcome="too_large")
        finally:
            self._guard = None

    def restore(self, setup: RestoreSetup) -> RestoreReport:
        with self._streams.muted():
            return self._restorer.restore(setup)

    def _on_request_arrived(self, metadata: dict[str, Any], is_silent: bool) -> None:
        """On another thread. The server stops a save for its own runs, but sees no person's."""
        if not is_silent:
            self._is_cell_waiting = True
            if guard := self._guard:
                guard.stop()
        elif (metadata.get(KEY) or {}).get("query") == "save":
            self._is_cell_waiting = False  # whatever came earlier will have run by its turn
