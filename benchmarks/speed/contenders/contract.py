"""What the works ask of a contender."""

import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import ClassVar

from ..connection import expect
from ..server import Server


class Session(ABC):
    @abstractmethod
    def run(self, code: str) -> str:
        """Wait for the code to end. Gives what it printed and its value, as the client is told."""

    @abstractmethod
    def close(self) -> None: ...

    def whole_output(self, answer: str) -> str:
        """All that the last run printed, given its answer."""
        return answer

    def time_sum(self) -> float:
        """The seconds that `1+1` takes."""
        began = time.perf_counter()
        answer = self.run("1+1")
        secs = time.perf_counter() - began
        expect(answer == "2", f"{type(self).__module__} answered {answer!r}")
        return secs


class Contender(ABC):
    name: ClassVar[str]

    def __init__(self, home: Path) -> None:
        self.home = home

    @abstractmethod
    def open(self) -> Session: ...

    @abstractmethod
    def wait_until_up(self) -> None: ...

    @abstractmethod
    def close(self) -> None:
        """End its processes, whatever they are doing."""


class Served(Contender):
    peer: ClassVar[str | None] = None
    """Its environment, if that is not ours."""

    def __init__(self, home: Path) -> None:
        super().__init__(home)
        self.server = Server(home, self.peer)

    def wait_until_up(self) -> None:
        assert self.server.port

    def close(self) -> None:
        self.server.close()
