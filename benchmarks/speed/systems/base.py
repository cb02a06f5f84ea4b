"""The interface through which the workloads use a system under test."""

import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from ..connection import expect
from ..server import Server


class Session(ABC):
    """A client's connection to one kernel."""

    @abstractmethod
    def run(self, code: str) -> str:
        """Run code to its end. Returns what the client receives of its prints and its value."""

    @abstractmethod
    def close(self) -> None: ...

    def full_output(self, answer: str) -> str:
        """All that the last run printed, given its answer."""
        return answer

    def time_one_plus_one(self) -> float:
        """The seconds that `1+1` takes."""
        began = time.perf_counter()
        answer = self.run("1+1")
        secs = time.perf_counter() - began
        expect(answer == "2", f"{type(self).__module__} answered {answer!r}")
        return secs


class System(ABC):
    """A way to run code. Constructing it starts its processes."""

    name: ClassVar[str]
    peer: ClassVar[str | None] = None
    """The name of its own environment, if it is a peer."""

    def __init__(self, home: Path) -> None:
        self.home = home

    @abstractmethod
    def open(self) -> Session: ...

    @abstractmethod
    def wait_until_ready(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """End its processes, whatever they are doing."""


class ServerSystem(System):
    """A system that is a Jupyter server, with or without an extension."""

    revision: ClassVar[str | None] = None
    """The commit of ours that it runs, if not the working tree."""

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.server = Server(home, self.peer, self.revision)

    def wait_until_ready(self) -> None:
        assert self.server.port

    def close(self) -> None:
        self.server.close()
