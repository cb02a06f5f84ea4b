"""Base classes of the API's models."""

from datetime import UTC, datetime

from pydantic import BaseModel, ConfigDict


class Model(BaseModel):
    """Base of all replies. It ignores unknown fields, so an old client can read a newer server."""

    model_config = ConfigDict(
        use_attribute_docstrings=True, json_schema_serialization_defaults_required=True
    )


class Page(Model):
    """One page of a list."""

    next_cursor: str | None = None
    """Pass it as `cursor` for the next page. Null on the last page."""


def now() -> datetime:
    """The current time, in UTC."""
    return datetime.now(UTC)
