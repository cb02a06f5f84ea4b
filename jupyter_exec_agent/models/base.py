"""What all wire models share."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """A reply. Unknown fields are ignored, so that an old client can read a newer server."""

    model_config = ConfigDict(
        use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


class Page(Model):
    next_cursor: str | None = None
    """Pass it as `cursor` for the next page. Null on the last page."""


class Refusal(Model):
    code: str
    message: str
    hint: str
    """What to do next."""


def now() -> datetime:
    return datetime.now(UTC)
