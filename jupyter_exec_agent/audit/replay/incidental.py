"""Masks what changes from one run of the same code to the next: addresses, times, random ids."""

import ast
import contextlib
import re
import warnings
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

Period = tuple[datetime, datetime]
"""When a run, or its replay, began and ended."""

MASK = "…"
_NUMBER = r"(?<![\w.,])\d[\d,]{0,20}(?:\.\d{1,20})?(?:e-\d+)?"
_UNIT = r"(?:[nuµμm]?s|secs?|seconds?|min|minutes?)"
_INCIDENTAL = re.compile(
    "|".join(
        [
            r"(?<=\bat )0x[0-9a-fA-F]+|\b0x[0-9a-fA-F]{9,16}\b",  # addresses
            rf"{_NUMBER} ?(?:{_UNIT}|\w{{1,8}}/s|s/it)\b(?: {_NUMBER} ?s\b)?",  # durations, rates
            r"\[[\d:]+(?:<[\d:?]+)?, [^\]\n]{0,40}/(?:s|it)",  # tqdm
            r"\b\d+m\d+\.\d+s\b|\b\d+:\d\d:\d\d\.\d{6}\b",  # bash's time, a timedelta
            r"\d+ runs?, [\d,]+ loops? each",  # %timeit
            r"(?:/[\w.-]+){0,12}/(?:ipykernel_\d+/\d+\.py|sh-\w{8}/|tmp\w{8}\b)",  # temporary files
            r"(?<=/display-)\d+",
        ]
    )
)
# Lines that %time and %timeit print only when the machine was slow.
_REMARKS = re.compile(
    r"The slowest run took [\d.]+ times longer |(?:Compiler(?: time)?|Parser) *: \d"
)

# The random ids that pandas, Altair, folium and matplotlib give to the parts of a page or drawing.
_MARKUP_IDS = re.compile(
    r"\bT_[0-9a-f]{5}|(?<=[a-z][_-])[0-9a-f]{32}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"""|(?<=["#])(?:[pmh]|image)[0-9a-f]{10}\b"""
)
# Bokeh counts its objects from the start of the interpreter, so a skipped run shifts the numbers.
_BOKEH_IDS = re.compile(r"""(?:(?<=["'])|(?<=&quot;))p\d{4,}\b""")

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_WEEKDAY, _MONTH = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)", f"(?P<month>{'|'.join(_MONTHS)})"
_TIME = r"\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?"
_MAIL_DATE = rf"{_WEEKDAY},? (?P<day>\d\d?) {_MONTH} (?P<year>\d{{4}})"
_TIMESTAMPS = [
    re.compile(rf"\b(?P<year>\d{{4}})(?P<s>[-/])(?P<month>\d\d)(?P=s)(?P<day>\d\d)[T ]{_TIME}"),
    # `date` and `time.ctime`
    re.compile(
        rf"\b{_WEEKDAY} {_MONTH} +(?P<day>\d\d?) {_TIME} (?:\S{{1,6}} ){{0,2}}?(?P<year>\d{{4}})"
    ),
    re.compile(rf"\b{_MAIL_DATE} {_TIME}"),
    # A report's heading, as statsmodels writes it in text, CSV, LaTeX and HTML.
    re.compile(
        rf"\bDate:[^\d\n]{{0,60}}?{_MAIL_DATE}"
        rf"(?P<kept>(?:.{{0,300}}\n){{0,3}}?.{{0,60}}?\bTime:[^\d\n]{{0,60}}){_TIME}"
    ),
]
_EPOCH = re.compile(r"\b(\d{10})\.\d+")
_TIME_OF_DAY = re.compile(r"(?<![\w:.-])(?<!\d[ T])(\d\d:\d\d:\d\d)(?:[.,]\d+)?(?![\w:])")
_BRACES = re.compile(r"""\{(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|[^{}'":\n])++\}""")


def mask_markup_ids(markup: str) -> str:
    masked = _MARKUP_IDS.sub("id", markup)
    if "bokeh" not in masked.lower() and "data-root-id" not in masked:
        return masked
    numbers: dict[str, int] = {}
    return _BOKEH_IDS.sub(lambda found: f"p{numbers.setdefault(found[0], len(numbers))}", masked)


def mask(lines: list[str], periods: Sequence[Period]) -> list[str]:
    """A date or a time is masked only if it is near one of `periods`. Any other is data."""
    kept = [line for line in lines if not _REMARKS.match(line)]
    text = _mask_clock("\n".join(kept), periods)
    text = _BRACES.sub(_sorted_set, _INCIDENTAL.sub(MASK, text))
    return text.split("\n") if kept else []


def _mask_clock(text: str, periods: Sequence[Period]) -> str:
    def is_recent(at: datetime) -> bool:
        # A day and a little more covers every time zone.
        moments = (moment for period in periods for moment in period)
        return any(abs(at - moment) < timedelta(hours=26) for moment in moments)

    def timestamp(found: re.Match[str]) -> str:
        month = _MONTHS.index(found["month"]) + 1 if found["month"] in _MONTHS else found["month"]
        with contextlib.suppress(ValueError):
            day = date(int(found["year"]), int(month), int(found["day"]))
            if is_recent(datetime.combine(day, time(12), UTC)):
                between = found.groupdict().get("kept")
                return f"Date: {MASK}{between}{MASK}" if between else MASK
        return found[0]

    def epoch(found: re.Match[str]) -> str:
        return MASK if is_recent(datetime.fromtimestamp(int(found[1]), UTC)) else found[0]

    def time_of_day(found: re.Match[str]) -> str:
        with contextlib.suppress(ValueError):
            if any(_falls_in(time.fromisoformat(found[1]), period) for period in periods):
                return MASK
        return found[0]

    for pattern in _TIMESTAMPS:
        text = pattern.sub(timestamp, text)
    return _TIME_OF_DAY.sub(time_of_day, _EPOCH.sub(epoch, text))


def _falls_in(at: time, period: Period) -> bool:
    """Whether a clock in UTC, or in this machine's zone, showed that time during the period."""
    start, end = period[0] - timedelta(seconds=1), period[1]
    for shown in (start.astimezone(UTC), start.astimezone()):
        wait = (datetime.combine(shown.date(), at, shown.tzinfo) - shown) % timedelta(days=1)
        if wait <= end - start:
            return True
    return False


def _sorted_set(found: re.Match[str]) -> str:
    """The order of a set of strings depends on the interpreter's hash seed."""
    if "'" not in found[0] and '"' not in found[0]:
        return found[0]
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.parse(found[0], mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return found[0]
    if not isinstance(parsed, ast.Set):
        return found[0]
    return "{" + ", ".join(sorted(map(ast.unparse, parsed.elts))) + "}"
