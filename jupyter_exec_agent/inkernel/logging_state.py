"""How logging is set up, for checkpoints. A logger's own pickle holds only its name."""

from __future__ import annotations

import logging
import sys
from typing import Any, NamedTuple


class _Handler(NamedTuple):
    stream: str | None
    path: str | None
    encoding: str | None
    level: int
    formatter: logging.Formatter | None


def current() -> dict[str, Any]:
    """Plain tuples, so that no class of this module is in the stored format."""
    return {
        name: (logger.level, logger.propagate, [tuple(h) for h in _handlers_of(logger).values()])
        for name, logger in _loggers().items()
    }


def apply(state: dict[str, Any]) -> None:
    for name, logger in _loggers().items():
        if name not in state and _is_the_codes(logger):
            _configure(logger, logging.NOTSET, True, [])
    for name, settings in state.items():
        _configure(logging.getLogger(name), *settings)


def _configure(logger: logging.Logger, level: int, propagate: bool, handlers: list[Any]) -> None:
    logger.propagate = propagate
    logger.setLevel(level)
    if not _is_the_codes(logger):
        return
    present = _handlers_of(logger)
    for wanted in (_Handler(*fields) for fields in handlers):
        # A variable that cannot be saved may hold one that is there already.
        handler = next((old for old, found in present.items() if found[:3] == wanted[:3]), None)
        if handler:
            del present[handler]
        elif wanted.path:
            handler = logging.FileHandler(wanted.path, encoding=wanted.encoding, delay=True)
        else:
            handler = logging.StreamHandler(getattr(sys, str(wanted.stream)))
        handler.setLevel(wanted.level)
        handler.setFormatter(wanted.formatter)
        logger.addHandler(handler)
    for later in present:
        logger.removeHandler(later)


def _loggers() -> dict[str, logging.Logger]:
    known = dict(logging.root.manager.loggerDict)
    loggers = {name: each for name, each in known.items() if isinstance(each, logging.Logger)}
    return {"": logging.root, **loggers}


def _is_the_codes(logger: logging.Logger) -> bool:
    """A module's logger gets its handlers when it is imported, and must not get them twice."""
    return logger.name == "__main__" or logger.name.partition(".")[0] not in sys.modules


def _handlers_of(logger: logging.Logger) -> dict[logging.Handler, _Handler]:
    """Those that can be made again: the plain ones for a standard stream or a file."""
    found: dict[logging.Handler, _Handler] = {}
    for handler in logger.handlers if _is_the_codes(logger) else ():
        settings = (handler.level, handler.formatter)
        if type(handler) is logging.FileHandler:
            found[handler] = _Handler(None, handler.baseFilename, handler.encoding, *settings)
        elif type(handler) is logging.StreamHandler:
            for stream in ("stdout", "stderr"):
                if handler.stream is getattr(sys, stream):
                    found[handler] = _Handler(stream, None, None, *settings)
    return found
