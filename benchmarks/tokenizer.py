"""Counts tokens in the same way for every benchmark."""

import json
from functools import cache
from typing import Any

TOKENIZER = "HuggingFaceTB/SmolLM2-135M-Instruct"


def count_tokens(text: str) -> int:
    return len(_tokenizer().encode(text).ids)


def compact_json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@cache
def _tokenizer() -> Any:
    # Imported here because only the `benchmarks` group installs it, and tests import this module.
    from tokenizers import Tokenizer

    return Tokenizer.from_pretrained(TOKENIZER).compile()
