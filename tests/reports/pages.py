"""Reads a page that a test made, and makes the files that it embeds."""

import base64
import io
from html.parser import HTMLParser

from PIL import Image

CHART = {
    "$schema": "https://vega.github.io/schema/vega-lite/v5.json",
    "title": "Sales",
    "data": {"values": [{"url": "north", "total": 3}]},
    "mark": "bar",
    "encoding": {"x": {"field": "url"}, "y": {"field": "total", "type": "quantitative"}},
}


def image_bytes(colour="red", kind="PNG"):
    content = io.BytesIO()
    Image.new("RGB", (4, 4), colour).save(content, kind)
    return content.getvalue()


class Page(HTMLParser):
    def __init__(self, markup):
        super().__init__()
        self.markup, self.elements, self.text = markup, [], ""
        self._open = []
        self.feed(markup)

    def handle_starttag(self, tag, attributes):
        element = {**dict(attributes), "tag": tag, "text": ""}
        self.elements.append(element)
        if tag not in ("meta", "img", "br", "hr", "wbr"):
            self._open.append(element)

    def handle_endtag(self, tag):
        self._open.pop()

    def handle_data(self, data):
        if not self._open or self._open[-1]["tag"] != "style":
            self.text += data
            for element in self._open:
                element["text"] += data

    def find(self, *tags):
        return [element for element in self.elements if element["tag"] in tags]

    def texts(self, *tags):
        return [element["text"] for element in self.find(*tags)]

    @property
    def images(self):
        return [base64.b64decode(image["src"].partition(",")[2]) for image in self.find("img")]
