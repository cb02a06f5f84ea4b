"""Writes the generated parts of docs/api.md and docs/settings.md. A test holds them to the code."""

import inspect
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from jupyter_exec_agent import errors, models
from jupyter_exec_agent.api.schemas import flat_schema
from jupyter_exec_agent.operations import OPERATIONS
from jupyter_exec_agent.settings import ExecAgentSettings

DOCS = Path(__file__).parent.parent / "docs"
MARK = "<!-- The rest is written by scripts/reference.py. -->\n"


def table(header: list[str], rows: list[list[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(" ".join(c.split()).replace("|", r"\|") for c in line) + " |\n"
        for line in lines
    )


def argument(name: str, field: dict[str, Any], required: list[str]) -> str:
    choices = f" ({', '.join(field['enum'])})" if "enum" in field else ""
    default = f" = {field['default']}" if field.get("default") else ""
    return f"`{name}`" + r"\*" * (name in required) + choices + default


def api() -> Iterator[str]:
    yield "\n## Operations\n\n"
    yield "A `*` marks what is required. "
    yield "`GET /openapi.json` has each argument's type and bounds.\n\n"
    rows = []
    for entry in sorted(OPERATIONS.values(), key=lambda entry: (entry.path, entry.method)):
        schema = flat_schema(entry.arguments)
        arguments = [
            argument(*item, schema.get("required", [])) for item in schema["properties"].items()
        ]
        reply = entry.reply.__name__ if issubclass(entry.reply, BaseModel) else ""
        names = f"`{entry.method} {entry.path}`" + f"<br>`{entry.name}`" * entry.tool
        rows.append(
            [
                names,
                entry.description,
                ", ".join(arguments),
                f"{entry.status} {reply}",
                entry.action,
            ]
        )
    yield table(["Route and tool", "What it does", "Arguments", "Reply", "Permission"], rows)
    yield "\n## Refusals\n\n"
    kinds = sorted(
        errors.ExecAgentError.__subclasses__(), key=lambda kind: (kind.http_status, kind.code)
    )
    yield table(
        ["Status", "Code", "Python exception"],
        [[str(k.http_status), f"`{k.code}`", f"`{k.__name__}`"] for k in kinds],
    )
    yield "\n## Objects\n\n"
    rows = []
    for name, model in sorted(vars(models).items()):
        if inspect.isclass(model) and issubclass(model, BaseModel):
            [parent] = model.__bases__
            inherits = parent.__name__ in models.__all__
            fields = [
                f"`{field.serialization_alias or key}`"
                + (
                    f" ({field.description.rstrip('.')})"
                    if field.description and key != "next_cursor"
                    else ""
                )
                for key, field in model.model_fields.items()
                if not (inherits and key in parent.model_fields)  # type: ignore[attr-defined]
            ]
            rows.append([name, f"A {parent.__name__}, and " * inherits + ", ".join(fields)])
    yield table(["Object", "Fields"], rows)


def settings() -> Iterator[str]:
    traits = ExecAgentSettings.class_traits(config=True)
    rows = []
    for name in (name for name in vars(ExecAgentSettings) if name in traits):
        default = traits[name].default()
        if name.endswith(("_bytes", "_bytes_per_run")):
            shown = f"{default // 2**20} MiB" if default >= 2**20 else f"{default // 2**10} KiB"
        elif isinstance(default, dict):
            shown = "; ".join(f"`{key}`" for key in default)
        else:
            shown = (
                ""
                if default in ("", [], None)
                else f"`{default:g}`"
                if type(default) is float
                else f"`{default}`"
            )
        rows.append([f"`{name}`", "" if name == "max_memory_bytes" else shown, traits[name].help])
    yield "\n" + table(["Setting", "Default", "Meaning"], rows)


def pages() -> dict[Path, str]:
    return {
        path: path.read_text("utf-8").partition(MARK)[0] + MARK + "".join(parts)
        for path, parts in ((DOCS / "api.md", api()), (DOCS / "settings.md", settings()))
    }


if __name__ == "__main__":
    for page, text in pages().items():
        page.write_text(text, "utf-8")
