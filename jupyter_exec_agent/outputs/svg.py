"""One line on an SVG image: its size, and the graph or the words that it draws."""

import itertools
import re
from html import unescape

from .bounds import one_line
from .phrases import abridged, counted, joined, titled

_SIDES = re.compile(r"""\s(?:width|height)=["']([^"']{1,12})""")
_WORDS = re.compile(r"<(?:text|tspan)\b[^<>]{0,500}>([^<>]{1,200})")
_TITLE = re.compile(r"<title>([^<>]{1,200})</title>")
_MAX_NAMES = 12
_MAX_END_CHARS = 30
_MAX_READ_WORDS = 1000


def summarize_svg(svg: str) -> str:
    tag, _, body = svg[svg.index("<svg") :].partition(">")
    sides = _SIDES.findall(tag)
    size = f"SVG image, {sides[0]}x{sides[1]}" if len(sides) == 2 else "SVG image"
    if 'class="graph"' in body[:1000]:
        return joined([size, _describe_graph(body)])
    title = _TITLE.match(body.lstrip())
    return joined([size, titled("title", unescape(title[1])) if title else "", drawn_words(body)])


def drawn_words(svg: str) -> str:
    words = abridged(dict.fromkeys(_words(svg)), _MAX_NAMES)
    return f"text: {words}" if words else ""


def _words(svg: str) -> list[str]:
    found = itertools.islice(_WORDS.finditer(svg), _MAX_READ_WORDS)
    return [unescape(match[1]) for match in found if match[1].strip()]


def _describe_graph(svg: str) -> str:
    """Graphviz makes a group of each part, with the part's name as its title."""
    graph, *groups = svg.split('<g id="')[1:]
    labels: dict[str, str] = {}
    edges = []
    for group in groups:
        tag = group.partition(">")[0]
        if 'class="node' in tag:
            labels[_name(group)] = " ".join(_words(group)) or _name(group)
        elif 'class="edge' in tag:
            edges.append(group)
    # Graphviz calls a graph without a name `%3` or the like.
    title = " ".join(_words(graph)) or ("" if _name(graph).startswith("%") else _name(graph))
    described = abridged((_describe_edge(edge, labels) for edge in edges), _MAX_NAMES)
    return joined(
        [
            titled("Graphviz graph", title),
            f"{counted(len(labels), 'node')}: {abridged(labels.values(), _MAX_NAMES)}",
            f"{counted(len(edges), 'edge')}: {described}" if edges else "",
        ]
    )


def _describe_edge(group: str, labels: dict[str, str]) -> str:
    name = _name(group)
    tail, link, head = name.partition("->" if "->" in name else "--")
    edge = f" {link} ".join(one_line(labels.get(end, end), _MAX_END_CHARS) for end in (tail, head))
    words = " ".join(_words(group))
    return f"{edge} ({words})" if words else edge


def _name(group: str) -> str:
    title = _TITLE.search(group)
    return unescape(title[1]) if title else ""
