"""Counts the tokens in two transcripts, and compares them in Markdown."""

from collections.abc import Sequence

from ..tokenizer import TOKENIZER, count_tokens
from .transcript import Call, Transcript

TARGET = 0.5


def summary(ours: Transcript, peer: Transcript) -> str:
    our_counts, peer_counts = _breakdown(ours), _breakdown(peer)
    rows = [["", ours.server, peer.server, "Ratio"]]
    for part, count in our_counts.items():
        other = peer_counts[part]
        rows.append([part, f"{count:,}", f"{other:,}", f"{count / other:.2f}" if other else ""])
    ratio = our_counts["Total tokens"] / peer_counts["Total tokens"]
    outcome = "met" if ratio <= TARGET else "missed"
    return (
        f"{_table(rows)}\n\nTokens are by {TOKENIZER}. "
        f"The total is {ratio:.3f} of the peer's, so the target of {TARGET} is {outcome}."
    )


def per_call(ours: Transcript, peer: Transcript) -> str:
    rows = [["Tokens in each reply", ours.server, peer.server]]
    for step in dict.fromkeys(call.step for call in ours.calls):
        rows.append([step, _each_reply(ours.calls_of(step)), _each_reply(peer.calls_of(step))])
    return _table(rows)


def missing_facts(server: str, missing: dict[str, list[str]]) -> str:
    if not missing:
        return f"{server} gave every fact."
    lines = [f"- {step} ({len(names)}): {', '.join(names)}" for step, names in missing.items()]
    return "\n".join([f"{server} left out:", *lines])


def _breakdown(transcript: Transcript) -> dict[str, int]:
    tokens = {
        "Tool list": count_tokens(transcript.tool_list()),
        "Instructions": count_tokens(transcript.instructions),
        "Replies": sum(count_tokens(call.text) for call in transcript.calls),
    }
    return tokens | {
        "Total tokens": sum(tokens.values()),
        "Images": sum(call.image_count for call in transcript.calls),
        "Tools": len(transcript.tools),
        "Calls": len(transcript.calls),
    }


def _each_reply(calls: Sequence[Call]) -> str:
    return " + ".join(f"{count_tokens(call.text):,}" for call in calls)


def _table(rows: list[list[str]]) -> str:
    heading, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in [heading, ["---"] * len(heading), *body])
