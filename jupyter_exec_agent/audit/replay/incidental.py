"""Masks what changes from one run of the same code to the next: addresses, times, random ids."""

import ast
import contextlib
import re
import warnings
from collections.abc import Sequence
from datetime import UTC, date, datetime, time, timedelta

Period = tuple[datetime, datetime]
"""The start and end of a run, or of its replay."""

MASK = "…"
# A day and a little more covers every time zone.
_RECENT = timedelta(hours=26)

_NUMBER = r"(?<![\w.,])\d[\d,]{0,20}(?:\.\d{1,20})?(?:e-\d+)?"
_UNIT = r"(?:[nuµμm]?s|secs?|seconds?|min|minutes?)"
_VOLATILE_TEXT = re.compile(
    "|".join(
        [
            r"(?<=\bat )0x[0-9a-fA-F]+|\b0x[0-9a-fA-F]{9,16}\b",  # addresses
            rf"{_NUMBER} ?(?:{_UNIT}|\w{{1,8}}/s|s/it)\b(?: {_NUMBER} ?s\b)?",  # durations, rates
            r"\[[\d:]+(?:<[\d:?]+)?, [^\]\n]{0,40}/(?:s|it)",  # tqdm
            r"\b\d+m\d+\.\d+s\b|\b\d+:\d\d:\d\d\.\d{6}\b",  # bash's time, a timedelta
            r"\d+ runs?, [\d,]+ loops? each",  # %timeit
            r"(?:/[\w.-]+){0,12}/(?:ipykernel_\d+/\d+\.py|sh-\w{8}/|tmp\w{8}\b)",  # temporary files
            r"(?<=/display-)\d+(?:\.[a-z]+)?",  # the name of a display's attachment
            r"(?<=\(id=')p\d{4,}",  # the `repr` of a Bokeh model
            # A place in our own code in the kernel, in a warning or a traceback. It moves with
            # each release.
            r'<exec_agent [\w.]+>(?::\d+|", line \d+, in \w+)',
        ]
    )
)
# Lines that %time and %timeit print only when the machine was slow.
_TIMING_REMARKS = re.compile(
    r"The slowest run took [\d.]+ times longer |(?:Compiler(?: time)?|Parser) *: \d"
)
# matplotlib's warnings about fonts. Earlier releases recorded them, and now they are notices.
_FONT_WARNINGS = re.compile(
    r"^stderr: (?:findfont: .*|Font '\w+' does not have a glyph .*"
    r"|\S.*: UserWarning: Glyph \d+ .*(?:\nstderr:   .*)?)\n",
    re.MULTILINE,
)

# The random ids that pandas, Altair, folium and matplotlib give to the parts of a page or drawing.
_MARKUP_IDS = re.compile(
    # How each of them begins. Testing that first makes a page with a library in it much faster.
    r"(?=T_|\d|[a-fpmh][0-9a-f]{7}|image)(?:"
    r"\bT_[0-9a-f]{5}|(?<=[a-z][_-])[0-9a-f]{32}|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
    r"""|(?<=["#])(?:[pmh]|image)[0-9a-f]{10}\b"""
    r'|(?<=comm_id":")[0-9a-f]{32}'  # Panel's channels to its kernel
    r'|(?<="tags":\[\[)\d{12,}'  # the address of the object to which Panel links a widget
    # matplotlib's animations, and the counters of scikit-learn's diagrams
    r"|(?:(?<=anim)|(?<=_img)|(?<=_slider)|(?<=_select)|(?<=_radio\d_))[0-9a-f]{32}"
    r"|(?:(?<=sk-container-id-)|(?<=sk-estimator-id-))\d+"
    r")"
)
# great_tables names its container at random, and repeats the name in each rule of its style sheet.
_GREAT_TABLES_ID = re.compile(r'<div id="([a-z]{10})" style="padding-left')
# An excerpt may be cut in the middle of an id.
_CUT_ID = re.compile(r"[\w-]{1,40}(?=\n\[… [\d,]+ bytes omitted)|(?<= omitted …\]\n)[\w-]{1,40}")
_MARKUP_STRING = re.compile(r"""['"](?:\s|\\[nrt]){0,100}<""")
_MAX_TABLES = 100
# Panel names each part by its class and a counter, such as `Row00257`.
_PANEL_NAMES = re.compile(r'(?<="name":")([A-Za-z]{1,40})\d{5,}(?=")')
# Bokeh counts its objects from the start of the interpreter, so a skipped run shifts the numbers.
_BOKEH_IDS = re.compile(r"""(?:(?<=["'])|(?<=&quot;))p\d{4,}\b""")

_MONTHS = ("Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec")
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_WEEKDAY = "(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)"
_TIME = r"\d\d:\d\d(?::\d\d(?:[.,]\d+)?)?"
_RFC_2822_DATE = rf"{_WEEKDAY},? (?P<day>\d\d?) {_MONTH} (?P<year>\d{{4}})"
_TIMESTAMPS = [
    # ISO 8601, or the same with slashes
    re.compile(rf"\b(?P<year>\d{{4}})(?P<s>[-/])(?P<month>\d\d)(?P=s)(?P<day>\d\d)[T ]{_TIME}"),
    # `date` and `time.ctime`
    re.compile(
        rf"\b{_WEEKDAY} {_MONTH} +(?P<day>\d\d?) {_TIME} (?:\S{{1,6}} ){{0,2}}?(?P<year>\d{{4}})"
    ),
    # RFC 2822
    re.compile(rf"\b{_RFC_2822_DATE} {_TIME}"),
    # A report's heading, as statsmodels writes it in text, CSV, LaTeX and HTML. Results stand
    # between its date and its time, and are kept.
    re.compile(
        rf"\bDate:[^\d\n]{{0,60}}?{_RFC_2822_DATE}"
        rf"(?P<kept>(?:.{{0,300}}\n){{0,3}}?.{{0,60}}?\bTime:[^\d\n]{{0,60}}){_TIME}"
    ),
]
_UNIX_TIME = re.compile(r"\b(\d{10})\.\d+")
_TIME_OF_DAY = re.compile(r"(?<![\w:.-])(?<!\d[ T])(\d\d:\d\d:\d\d)(?:[.,]\d+)?(?![\w:])")
# Braces with no colon or other brace in them, apart from inside strings.
_SET_LITERAL = re.compile(r"""\{(?:'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|[^{}'":\n])++\}""")


def mask_markup_ids(markup: str) -> str:
    """Mask the generated ids in HTML or SVG. Bokeh's are renumbered, so that references hold."""
    masked = _MARKUP_IDS.sub("id", markup)
    for name in _GREAT_TABLES_ID.findall(masked)[:_MAX_TABLES]:
        masked = masked.replace(name, "id")
    if not any(word in masked.lower() for word in ("bokeh", "data-root-id", '"roots":')):
        return masked
    new_ids: dict[str, str] = {}

    def renumber(match: re.Match[str]) -> str:
        return new_ids.setdefault(match[0], f"p{len(new_ids)}")

    return _BOKEH_IDS.sub(renumber, _PANEL_NAMES.sub(r"\1", masked))


def mask_markup_string(text: str) -> str:
    """Mask the ids in plain text, if it is the `repr` of a string of HTML or SVG."""
    return mask_markup_ids(_CUT_ID.sub("", text)) if _MARKUP_STRING.match(text) else text


def mask(lines: list[str], periods: Sequence[Period]) -> list[str]:
    """Mask lines of output. A date or time that is not near one of `periods` is data, and stays."""
    kept = [line for line in lines if not _TIMING_REMARKS.match(line)]
    text = _FONT_WARNINGS.sub("", "".join(f"{line}\n" for line in kept))
    if not text:
        return []
    text = _mask_times(text.removesuffix("\n"), periods)
    text = _VOLATILE_TEXT.sub(MASK, text)
    text = _SET_LITERAL.sub(_sorted_set, text)
    return text.split("\n")


def _mask_times(text: str, periods: Sequence[Period]) -> str:
    def is_recent(at: datetime) -> bool:
        moments = (moment for period in periods for moment in period)
        return any(abs(at - moment) < _RECENT for moment in moments)

    def mask_timestamp(match: re.Match[str]) -> str:
        month = _MONTHS.index(match["month"]) + 1 if match["month"] in _MONTHS else match["month"]
        with contextlib.suppress(ValueError):
            day = date(int(match["year"]), int(month), int(match["day"]))
            if is_recent(datetime.combine(day, time(12), UTC)):
                between = match.groupdict().get("kept")
                return f"Date: {MASK}{between}{MASK}" if between else MASK
        return match[0]

    def mask_unix_time(match: re.Match[str]) -> str:
        return MASK if is_recent(datetime.fromtimestamp(int(match[1]), UTC)) else match[0]

    def mask_time_of_day(match: re.Match[str]) -> str:
        with contextlib.suppress(ValueError):
            if any(_falls_in(time.fromisoformat(match[1]), period) for period in periods):
                return MASK
        return match[0]

    for pattern in _TIMESTAMPS:
        text = pattern.sub(mask_timestamp, text)
    text = _UNIX_TIME.sub(mask_unix_time, text)
    return _TIME_OF_DAY.sub(mask_time_of_day, text)


def _falls_in(at: time, period: Period) -> bool:
    """Whether a clock in UTC, or in this machine's zone, showed that time during the period."""
    start, end = period
    start -= timedelta(seconds=1)  # a printed time is rounded down to the second
    for zoned_start in (start.astimezone(UTC), start.astimezone()):
        on_that_day = datetime.combine(zoned_start.date(), at, zoned_start.tzinfo)
        until_next_shown = (on_that_day - zoned_start) % timedelta(days=1)
        if until_next_shown <= end - start:
            return True
    return False


def _sorted_set(match: re.Match[str]) -> str:
    """The order of a set of strings depends on the interpreter's hash seed."""
    if "'" not in match[0] and '"' not in match[0]:
        return match[0]
    try:
        with warnings.catch_warnings(action="ignore"):
            parsed = ast.parse(match[0], mode="eval").body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return match[0]
    if not isinstance(parsed, ast.Set):
        return match[0]
    return "{" + ", ".join(sorted(map(ast.unparse, parsed.elts))) + "}"
