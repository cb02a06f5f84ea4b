"""All that a model reads from one server."""

from dataclasses import dataclass, field
from typing import Any

from mcp.types import CallToolResult, ImageContent, TextContent, Tool

from ..tokenizer import compact_json


@dataclass(frozen=True)
class Call:
    """A tool call and its reply."""

    step: str
    tool: str
    arguments: dict[str, Any]
    text: str
    image_count: int

    @classmethod
    def of(cls, step: str, tool: str, arguments: dict[str, Any], result: CallToolResult) -> "Call":
        # `structured_content` repeats the text, and a model needs only one of the two.
        texts = [block.text for block in result.content if isinstance(block, TextContent)]
        images = [block for block in result.content if isinstance(block, ImageContent)]
        if len(texts) + len(images) != len(result.content):
            raise ValueError(f"{tool} returned content that would not be counted: {result}")
        # The peer sends a block for each print. Joining them must not add to its tokens.
        text = "\n".join(text.removesuffix("\n") for text in texts)
        return cls(step, tool, arguments, text, len(images))


@dataclass
class Transcript:
    """A server's instructions, tools and replies."""

    server: str
    instructions: str
    tools: list[Tool]
    calls: list[Call] = field(default_factory=list)

    def tool_list(self) -> str:
        """What a client passes to a model's API, which takes no annotations or output schemas."""
        return compact_json(
            [
                {"name": t.name, "description": t.description, "input_schema": t.input_schema}
                for t in self.tools
            ]
        )

    def calls_of(self, step: str) -> list[Call]:
        return [call for call in self.calls if call.step == step]

    def as_text(self) -> str:
        parts = [f"=== instructions\n{self.instructions}", f"=== tools\n{self.tool_list()}"]
        for call in self.calls:
            heading = f"=== {call.step}: {call.tool} {compact_json(call.arguments)}"
            parts.append(f"{heading}\n{call.text}" + "\n[image]" * call.image_count)
        return "\n\n".join(parts) + "\n"
