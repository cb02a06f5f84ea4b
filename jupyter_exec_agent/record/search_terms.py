"""The terms under which the search index holds a run, and the query that finds them.

A person searches for part of a word (`frame` in `DataFrame`), for punctuation (`fit(`), and in
languages that have no spaces. So the terms are trigrams: the three characters at each position of
each word. FTS5's own trigram tokenizer finds nothing shorter, such as 北京, and needs SQLite 3.34.
"""

import string
import unicodedata

# Longer text would take long to index. It gets this term, which no trigram equals, and every
# search reads it.
_MAX_INDEXED_CHARS = 2**16
_NOT_INDEXED = "notindexed"
# FTS5's `ascii` tokenizer splits at these, but keeps every character outside ASCII.
_SEPARATORS = {code for code in range(128) if chr(code) not in string.ascii_letters + string.digits}
_TO_PRIVATE_USE = {code: 0xE000 + code for code in _SEPARATORS}
# People type these without their stroke or ligature too, but Unicode does not decompose them.
_PLAIN_LETTERS = str.maketrans(
    {"ł": "l", "ø": "o", "đ": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe"}
)


def searched_text(description: str | None, code: str) -> str:
    return normalize(f"{description or ''}\n{code}")


def normalize(text: str) -> str:
    """Without case and accents."""
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", unicodedata.normalize("NFKD", text).casefold())
    accents = {ord(c): None for c in set(decomposed) if unicodedata.combining(c)}
    return decomposed.translate(_PLAIN_LETTERS | accents)


def index_terms(description: str | None, code: str) -> str:
    """The last two of each word are shorter, so that every character starts a term."""
    if len(code) > _MAX_INDEXED_CHARS:
        return _NOT_INDEXED
    words = {word.translate(_TO_PRIVATE_USE) for word in searched_text(description, code).split()}
    return " ".join({word[at : at + 3] for word in words for at in range(len(word))})


def index_query(words: list[str]) -> str:
    """Matches every run that has these normalized words, and a few that only have their parts."""
    terms = set()
    for word in (word.translate(_TO_PRIVATE_USE) for word in words):
        terms |= {f'"{word[at : at + 3]}"' for at in range(len(word) - 2)} or {f'"{word}"*'}
    return f"({' '.join(sorted(terms))}) OR {_NOT_INDEXED}"
