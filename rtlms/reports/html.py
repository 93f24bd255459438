"""Self-contained HTML pages. Whatever is not `Html` already is escaped on its way in."""

import base64
import html
from collections.abc import Iterable, Sequence

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c232b; background: #fff; margin: 0 auto;
  padding: 24px; max-width: 1000px; overflow-wrap: break-word }
.wide { max-width: 1600px; font-size: 14px }
h1 { font-size: 24px; margin: 0 } h2 { font-size: 18px; margin: 32px 0 8px }
img { width: 100% } li { margin: 4px 0 } .note { color: #5a6572; margin: 4px 0 }
.verdict { font-size: 18px; margin: 20px 0; padding: 12px 16px; background: #f3f5f7;
  border-left: 5px solid #d55e00 }
.good { border-color: #009e73 } .fair { border-color: #e69f00 }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 5px 18px 5px 0; text-align: left; vertical-align: top;
  border-bottom: 1px solid #dfe3e8 }
th { color: #5a6572; font-weight: 600; vertical-align: bottom } .short { white-space: nowrap }
@media print { img, table { break-inside: avoid } }
"""
#: A table's cell of up to this many characters stays on one line.
_SHORT = 14


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: str, css: str = "") -> Html:
    inner = "".join(each if isinstance(each, Html) else html.escape(each) for each in children)
    attribute = f' class="{css}"' if css else ""
    return Html(f"<{name}{attribute}>{inner}</{name}>\n")


def note(text: str) -> Html:
    return tag("p", text, css="note")


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    head = [tag("tr", *(tag("th", cell) for cell in header))] if header else []
    body = (
        tag("tr", *(tag("td", cell, css="short" * (len(cell) <= _SHORT)) for cell in row))
        for row in rows
    )
    return tag("div", tag("table", *head, *body), css="scroll")


def picture(svg: bytes, description: str) -> Html:
    data = base64.b64encode(svg).decode()
    return Html(f'<img alt="{html.escape(description)}" src="data:image/svg+xml;base64,{data}">\n')


def page(title: str, *children: str, wide: bool = False) -> bytes:
    text = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        f"{tag('title', title)}<style>{_STYLE}</style>\n"
        f"{tag('body', tag('h1', title), *children, css='wide' * wide)}</html>\n"
    )
    return text.encode(errors="backslashreplace")  # a file's name need not be valid text
