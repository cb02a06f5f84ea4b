"""The base class of every operation's arguments, and the argument types that they share.

Parsing is lenient about the forms that models and people really send: camelCase names, numbers as
strings, and nulls for unused arguments. `sessions/fences.py` takes code out of Markdown.
"""

import difflib
import json
from collections.abc import Mapping
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    field_validator,
)

from ..errors import InvalidArgument
from ..outputs.bounds import one_line

Item = TypeVar("Item")

MIN_REPLY_BYTES = 1024
"""The least room that a reply gives a text, however low `max_output_bytes` is set."""

_LANGUAGE_ALIASES = {
    "py": "python",
    "python3": "python",
    "ipython": "python",
    "sh": "shell",
    "bash": "shell",
}
_MAX_QUOTED_NAME_CHARS = 100
_MAX_REPORTED_ERRORS = 5
_MAX_SAFE_INTEGER = 2**53


def _normalize_code(code: str) -> str:
    """Remove a byte order mark and CRLF line endings."""
    return code.removeprefix("\ufeff").replace("\r\n", "\n")


def _normalize_language(name: str) -> str:
    name = name.strip().lower()
    return _LANGUAGE_ALIASES.get(name, name)


def as_list(value: Any) -> Any:
    """Models send one string where they mean a list of one, or a list as JSON text."""
    if isinstance(value, str) and value.startswith('["'):
        return json.loads(value)
    return [value] if isinstance(value, str) else value


def _split_at_commas(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    return [part.strip().lower() for part in value.split(",") if part.strip()]


# Any length constraint, even 0, makes pydantic reject text with a lone surrogate.
Code = Annotated[str, Field(min_length=0), AfterValidator(_normalize_code)]
Description = Annotated[str, Field(min_length=0), AfterValidator(lambda text: one_line(text, 300))]
Language = Annotated[str, Field(max_length=100), AfterValidator(_normalize_language)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
# A name that a caller chooses: no control characters, and something besides dots and spaces.
Label = Annotated[
    str, Field(min_length=1, max_length=200, pattern=r"^[^\x00-\x1f]*[^\x00-\x1f. ][^\x00-\x1f]*$")
]
Path = Annotated[str, Field(min_length=1, max_length=4000)]
Timeout = Annotated[float, Field(gt=0)]
Regex = Annotated[str, Field(min_length=1, max_length=1000)]
Seconds = Annotated[float, Field(ge=0, le=1e9)]
LineNumber = Annotated[int, Field(ge=1, le=_MAX_SAFE_INTEGER)]
CommaSeparated = Annotated[list[Item], BeforeValidator(_split_at_commas), Field(max_length=10)]


class Arguments(BaseModel):
    """The arguments of an operation. A field's docstring is its description in the tool schema."""

    model_config = ConfigDict(
        use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        """Validate what a caller sent. Raises `InvalidArgument`, naming the bad arguments."""
        fields = {_normalize_name(name): name for name in cls.model_fields}
        # A job is a run, so run_id and job_id are interchangeable.
        for name, alias in (("runid", "jobid"), ("jobid", "runid")):
            if name in fields:
                fields.setdefault(alias, fields[name])
        values = {}
        for name, value in given.items():
            field = fields.get(_normalize_name(name))
            if field is None:
                raise cls._unknown_argument(name)
            # Models fill in an argument that they do not need with null, or with "".
            is_unused = value is None or (value == "" and not cls.keeps_empty(field))
            if not is_unused:
                values[field] = value
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise InvalidArgument(_describe(error), cls._usage()) from None

    @classmethod
    def keeps_empty(cls, name: str) -> bool:
        """Whether an empty text is a value of this argument."""
        return cls.model_fields[name].is_required()

    @classmethod
    def _unknown_argument(cls, name: str) -> InvalidArgument:
        name = name[:_MAX_QUOTED_NAME_CHARS]
        message = f"{name}: there is no such argument."
        if nearest := difflib.get_close_matches(name, cls.model_fields, n=1, cutoff=0):
            message += f" The nearest is {nearest[0]!r}."
        return InvalidArgument(message, cls._usage())

    @classmethod
    def _usage(cls) -> str:
        names = [
            f"{name} (required)" if field.is_required() else name
            for name, field in cls.model_fields.items()
        ]
        return f"The arguments are: {', '.join(names)}." if names else "It takes no arguments."


def _normalize_name(name: str) -> str:
    """Make `session_id`, `sessionId` and `SessionID` the same."""
    return name.replace("_", "").lower()


def _describe(error: ValidationError) -> str:
    sentences = []
    for detail in error.errors()[:_MAX_REPORTED_ERRORS]:
        location = ".".join(part for part in detail["loc"] if isinstance(part, str))
        message = detail["msg"].removeprefix("Value error, ")
        sentences.append(f"{location}: {message}." if location else f"{message.capitalize()}.")
    return " ".join(sentences)


class SessionArguments(Arguments):
    """Arguments that name a session."""

    session_id: Name
    """A session's id or name."""


class LineRangeArguments(Arguments):
    """Arguments that select lines of a log or a text file."""

    start_line: LineNumber = 1
    end_line: LineNumber | None = None
    """Inclusive."""
    offset: Annotated[int, Field(ge=0, le=_MAX_SAFE_INTEGER)] = 0
    """Bytes to skip in a long line: the last page's next_offset."""

    @field_validator("end_line")
    @classmethod
    def _check_order(cls, end: int, info: ValidationInfo) -> int:
        if end < info.data.get("start_line", 1):
            raise ValueError("it must not be before start_line")
        return end
