"""Draws Chinese, Japanese, Korean and other scripts with an installed font that has them.

Only a text with letters that its own fonts lack is changed, so other charts keep their pixels.
"""

from __future__ import annotations

import contextlib
import logging
import os
import re
import sys
import unicodedata
from collections.abc import Iterator
from typing import Any

from . import patches
from .protocol import RunReport
from .request import CurrentRequest

_MAX_CHARACTERS_REPORTED = 20
_LIKELY_FONT_FILE = re.compile(r"cjk|wqy|hei|han|gothic|yahei|msyh|pingfang|hiragino|nanum", re.I)
_STYLED_FONT_FILE = re.compile(r"serif|mono|bold|black|light|thin|medium|italic|oblique", re.I)


class FontFallback:
    """Adds a font to each text that needs one, and gathers a run's font warnings in one report."""

    def __init__(self, current: CurrentRequest) -> None:
        self._current = current
        self._fallbacks: dict[str, str] = {}
        """The file of each font family that we have added to a text."""
        self._files: list[str] | None = None
        self._in_no_font: set[str] = set()
        self._missing_glyphs: dict[str, None] = {}
        self._missing_fonts: dict[str, None] = {}
        self._reported_fonts: set[str] = set()

    def patch_matplotlib(self) -> None:
        patches.call_before_text_layout(self._add_fallback)
        patches.decorate_missing_glyph_warning(self._note_missing_glyphs)
        patches.filter_font_log(self._keeps_log_record)

    def take_report(self) -> RunReport:
        report: RunReport = {}
        if self._missing_glyphs:
            characters = "".join(self._missing_glyphs)
            more = "…" if len(characters) > _MAX_CHARACTERS_REPORTED else ""
            report["missing_glyphs"] = _printable(characters[:_MAX_CHARACTERS_REPORTED]) + more
        if fonts := [name for name in self._missing_fonts if name not in self._reported_fonts]:
            report["missing_fonts"] = ", ".join(fonts)
            self._reported_fonts.update(fonts)
        self._missing_glyphs, self._missing_fonts = {}, {}
        return report

    # Choosing a font

    def _add_fallback(self, text: Any) -> None:
        string = text.get_text()
        if string.isascii():
            return
        letters = {character for character in string if _is_letter(character)}
        with contextlib.suppress(Exception):  # a broken font file must not fail the chart
            properties = text.get_fontproperties()
            if not letters or properties.get_file() or text.get_usetex():
                return
            # Text with `$math$` in it is drawn with its first font only.
            has_math = sys.modules["matplotlib.cbook"].is_math_text(string)
            files = _files_of(properties)
            for file in files[:1] if has_math else files:
                letters -= _covered(file, letters)
            added = list(self._families_for(letters))
            if added:
                own = [family for family in properties.get_family() if family not in added]
                properties.set_family([*added, *own] if has_math else [*own, *added])

    def _families_for(self, letters: set[str]) -> Iterator[str]:
        """Fonts that have these letters between them. Those already in use come first."""
        letters = letters - self._in_no_font
        for family, file in self._fallbacks.items():
            if covered := _covered(file, letters):
                letters -= covered
                yield family
        if not letters:
            return
        if self._files is None:
            self._files = _installed_font_files()
        for file in self._files:
            if covered := _covered(file, letters):
                family = _register(file)
                self._fallbacks[family] = file
                yield family
                letters -= covered
                if not letters:
                    return
        self._in_no_font |= letters

    # Warnings. A person's cell has no report, and keeps them.

    def _note_missing_glyphs(self, warn: patches.Function) -> patches.Function:
        def note(codepoint: int, *args: Any) -> None:
            if self._current.setup:
                self._missing_glyphs[chr(codepoint)] = None
            else:
                warn(codepoint, *args)

        return note

    def _keeps_log_record(self, record: logging.LogRecord) -> bool:
        """matplotlib logs a missing font again for every label and tick."""
        message = str(record.msg)
        arguments: Any = record.args or ()
        if "font weight" in message:  # a fallback need not have a bold face
            return not any(family in arguments for family in self._fallbacks)
        if not self._current.setup or record.levelno != logging.WARNING or not arguments:
            return True
        if "does not have a glyph" in message:
            self._missing_glyphs[chr(arguments[-1])] = None
        elif message.startswith("findfont: Generic family"):
            self._missing_fonts.update(dict.fromkeys(arguments[1].split(", ")))
        elif message.startswith("findfont: Font family"):
            names = arguments[0] if isinstance(arguments[0], list) else [arguments[0]]
            generic = sys.modules["matplotlib.font_manager"].font_family_aliases
            self._missing_fonts.update((name, None) for name in names if name not in generic)
        else:
            return True
        return False


def _printable(characters: str) -> str:
    """A tab, say, has no glyph either."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in characters)


def _is_letter(character: str) -> bool:
    """Letters, their marks, and the punctuation of East Asian text. Not emoji or other symbols."""
    code = ord(character)
    is_east_asian = 0x3000 <= code <= 0x33FF or 0xFE30 <= code <= 0xFFEF
    is_variation_selector = 0xFE00 <= code <= 0xFE0F
    is_letter = unicodedata.category(character)[0] in "LM" and not is_variation_selector
    return code > 0x7F and (is_letter or is_east_asian)


def _files_of(properties: Any) -> list[str]:
    """The fonts that matplotlib draws a text with."""
    font_manager = sys.modules["matplotlib.font_manager"]
    files = []
    for family in properties.get_family():
        one = properties.copy()
        one.set_family(family)
        with contextlib.suppress(ValueError):
            files.append(font_manager.findfont(one, fallback_to_default=False))
    return files or [font_manager.findfont(properties)]


def _covered(file: str, letters: set[str]) -> set[str]:
    if not letters:
        return set()
    try:
        font = sys.modules["matplotlib.font_manager"].get_font(file)
    except (OSError, RuntimeError):
        return set()
    return {letter for letter in letters if font.get_char_index(ord(letter))}


def _installed_font_files() -> list[str]:
    """The likeliest first. matplotlib's own list lacks the fonts that came after its cache."""
    font_manager = sys.modules["matplotlib.font_manager"]
    listed = [font.fname for font in font_manager.fontManager.ttflist]
    # Its own fonts are for math, and one of them has a box for every character.
    bundled = sys.modules["matplotlib"].get_data_path()
    files = [file for file in {*listed, *font_manager.findSystemFonts()} if bundled not in file]

    def rank(file: str) -> tuple[bool, bool, str]:
        name = os.path.basename(file)
        return not _LIKELY_FONT_FILE.search(name), bool(_STYLED_FONT_FILE.search(name)), file

    return sorted((file for file in files if "lastresort" not in file.lower()), key=rank)


def _register(file: str) -> str:
    """Make sure that matplotlib knows a font file, and return its family's name."""
    font_manager = sys.modules["matplotlib.font_manager"]
    if all(font.fname != file for font in font_manager.fontManager.ttflist):
        font_manager.fontManager.addfont(file)
    return str(font_manager.get_font(file).family_name)
