"""Arguments, taken as models and people really send them."""

import difflib
import re
from collections.abc import Callable, Iterable, Mapping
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
from ..record.store import NEWEST

Item = TypeVar("Item")
_LANGUAGES = {
    "py": "python",
    "python3": "python",
    "ipython": "python",
    "sh": "shell",
    "bash": "shell",
}
# A page stops growing at this size, whatever its `limit`.
_PAGE_BYTES_AN_ITEM = 1024


def _tidy_code(code: str) -> str:
    code = code.removeprefix("\ufeff").replace("\r\n", "\n")
    lines = code.strip().split("\n")
    opening = re.fullmatch(r"(`{3,}|~{3,})[ \t]*[\w+#.-]*", lines[0].rstrip()[:80])
    if opening and len(lines) > 1 and lines[-1].strip() == opening[1]:
        return "\n".join(lines[1:-1])
    return code


def _language(name: str) -> str:
    return _LANGUAGES.get(name.strip().lower(), name.strip().lower())


def _split(value: Any) -> Any:
    return (
        [part.strip().lower() for part in value.split(",") if part.strip()]
        if isinstance(value, str)
        else value
    )


Code = Annotated[str, Field(min_length=0), AfterValidator(_tidy_code)]
Language = Annotated[str, Field(max_length=100), AfterValidator(_language)]
Name = Annotated[str, Field(min_length=1, max_length=200)]
Path = Annotated[str, Field(min_length=1, max_length=4000)]
Description = Annotated[str, Field(min_length=0), AfterValidator(lambda text: one_line(text, 300))]
Timeout = Annotated[float, Field(gt=0)]
Regex = Annotated[str, Field(min_length=1, max_length=1000)]
Seconds = Annotated[float, Field(ge=0, le=1e9)]
Line = Annotated[int, Field(ge=1, le=2**53)]
Several = Annotated[list[Item], BeforeValidator(_split), Field(max_length=10)]


class Arguments(BaseModel):
    model_config = ConfigDict(
        use_attribute_docstrings=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )

    @classmethod
    def parse(cls, given: Mapping[str, Any]) -> Self:
        known = {_plain(name): name for name in cls.model_fields}
        # A job is a run, so either name for its id will do.
        for one, other in (("runid", "jobid"), ("jobid", "runid")):
            if one in known:
                known.setdefault(other, known[one])
        values = {}
        for name, value in given.items():
            if _plain(name) not in known:
                nearest = difflib.get_close_matches(name[:100], cls.model_fields, 1, 0)
                guess = f" The nearest is {nearest[0]!r}." if nearest else ""
                raise InvalidArgument(
                    f"{name[:100]}: there is no such argument.{guess}", cls._usage()
                )
            field = known[_plain(name)]
            # Models fill in an argument that they do not need with null, or with "".
            if value is not None and (value != "" or cls.model_fields[field].is_required()):
                values[field] = value
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            problems = (
                f"{'.'.join(map(str, e['loc']))}: {e['msg'].removeprefix('Value error, ')}."
                for e in error.errors()[:5]
            )
            raise InvalidArgument(" ".join(problems), cls._usage()) from None

    @classmethod
    def _usage(cls) -> str:
        names = [
            name + " (required)" * field.is_required() for name, field in cls.model_fields.items()
        ]
        return f"The arguments are: {', '.join(names)}." if names else "It takes no arguments."


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


class InSession(Arguments):
    session_id: Name
    """A session's id or name."""


class Paged(Arguments):
    limit: Annotated[int, Field(ge=1), AfterValidator(lambda limit: min(limit, 500))] = 50
    """At most 500."""
    cursor: Annotated[str, Field(pattern=r"^[0-9]{1,18}$")] | None = None
    """The last page's next_cursor."""

    @property
    def before(self) -> int:
        return int(self.cursor or NEWEST)

    def page(
        self, numbered: Iterable[tuple[int, Item]], size: Callable[[Item], int] = lambda _: 0
    ) -> tuple[list[Item], str | None]:
        """A page of items that each come with their cursor. Large items make it shorter."""
        items: list[Item] = []
        room, last = max(32, self.limit) * _PAGE_BYTES_AN_ITEM, 0
        for number, item in numbered:
            room -= size(item)
            if len(items) == self.limit or (items and room < 0):
                return items, str(last)
            items.append(item)
            last = number
        return items, None

    def page_by_count(
        self, items: Iterable[Item], size: Callable[[Item], int] = lambda _: 0
    ) -> tuple[list[Item], str | None]:
        """For lists without a key: the cursor counts the items that were passed."""
        passed = int(self.cursor or 0)
        return self.page((pair for pair in enumerate(items, start=1) if pair[0] > passed), size)


class Lines(Arguments):
    start_line: Line = 1
    end_line: Line | None = None
    """Inclusive."""
    offset: Annotated[int, Field(ge=0, le=2**53)] = 0
    """Bytes to skip in a long line: the last page's next_offset."""

    @field_validator("end_line")
    @classmethod
    def _in_order(cls, end: int, info: ValidationInfo) -> int:
        if end < info.data.get("start_line", 1):
            raise ValueError("it must not be before start_line")
        return end
