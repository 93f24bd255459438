"""Reads an HTML page as a browser's parser would."""

import base64
from html.parser import HTMLParser


class Page(HTMLParser):
    def __init__(self, content):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(content.decode())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def files(self, media_type):
        """What it embeds of one type."""
        prefix = f"data:{media_type};base64,"
        found = (link.removeprefix(prefix) for link in self.links if link.startswith(prefix))
        return list(map(base64.b64decode, found))

    def handle_data(self, data):
        self.text += data
