"""Self-contained HTML pages. Whatever is not `Html` already is escaped on its way in."""

import base64
import html
from collections.abc import Iterable, Sequence

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; color: #1c232b; background: #fff; margin: 0 auto;
  padding: 24px; max-width: 1000px; overflow-wrap: break-word }
.wide { max-width: 1600px; font-size: 14px }
h1 { font-size: 24px; margin: 0 } h2 { font-size: 18px; margin: 32px 0 8px }
h3 { font-size: 15px; margin: 20px 0 4px } img { width: 100% }
 li { margin: 4px 0 } .note { color: #5a6572; margin: 4px 0 }
.verdict { font-size: 18px; margin: 20px 0; padding: 12px 16px; background: #f3f5f7;
  border-left: 5px solid #d55e00 }
.good { border-color: #009e73 } .fair { border-color: #e69f00 }
.scroll { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: 5px 18px 5px 0; text-align: left; vertical-align: top;
  border-bottom: 1px solid #dfe3e8 }
th { color: #5a6572; font-weight: 600; vertical-align: bottom } .short { white-space: nowrap }
a { color: #0050a0 } .drawing img { min-width: 640px } summary { cursor: pointer; margin: 8px 0 }
td summary { margin: 0; white-space: nowrap; color: #5a6572 } td details[open] { min-width: 220px }
.lane { display: grid; grid-template-columns: 64px minmax(0, 1fr); font-size: 13px }
.lane > span { color: #5a6572; line-height: 20px; white-space: nowrap }
.bars, .times, .plot { position: relative } .plot { height: 130px } .low { height: 56px }
.bars { height: 14px; margin: 3px 0; background: #f3f5f7 } .marks { background: none }
.span, .lane img, .lane svg, .dark { position: absolute; top: 0; height: 100%; min-width: 2px }
.lane svg, .dark { width: 100%; overflow: hidden } .dark { background: #0a081c }
.lane path { fill: none; stroke-width: 1.3; stroke-linejoin: round; stroke-linecap: round;
  vector-effect: non-scaling-stroke }
.marks strong { position: absolute; top: -2px; width: 18px; margin-left: -9px; border-radius: 9px;
  font-size: 11px; line-height: 18px; text-align: center; color: #fff; background: #1c232b }
.times { height: 22px; color: #5a6572 }
.times span { position: absolute; transform: translateX(-50%) }
.plot small { position: absolute; right: 100%; margin-right: 6px; transform: translateY(-50%);
  color: #5a6572; white-space: nowrap }
.title { margin: 8px 0 2px; font-weight: 600 }
.key { display: inline-block; margin-left: 12px; font-weight: 400; line-height: 1.2;
  border-bottom: 3px solid }
.clips { display: flex; flex-wrap: wrap; gap: 4px 16px } .clips audio { display: block }
.status { font-weight: 600; color: #b34700; white-space: nowrap } .status.ok { color: #00785a }
.counts { display: flex; flex-wrap: wrap; gap: 6px; margin: 0; padding: 0; list-style: none }
.counts li { margin: 0; padding: 3px 10px; background: #f3f5f7; border-radius: 4px }
.status.idle { color: #5a6572 }
@media (max-width: 700px) {
  body { padding: 14px } .verdict { font-size: 16px } th, td { padding-right: 10px }
  .lane { grid-template-columns: 56px minmax(0, 1fr); font-size: 12px } .plot { height: 100px }
  .low { height: 48px } .cards, .cards tbody, .cards tr { display: block }
  .cards tr { padding: 8px 0; border-bottom: 1px solid #dfe3e8 }
  .cards tr:first-child, .cards td:empty { display: none }
  .cards td { display: grid; grid-template-columns: 112px minmax(0, 1fr); padding: 0; border: 0 }
  .cards td::before { content: attr(data-label); color: #5a6572 }
}
@media print { img, table { break-inside: avoid } }
"""
#: A table's cell of up to this many characters stays on one line.
_SHORT = 20


class Html(str):
    """Markup that is safe as it stands."""


def tag(name: str, *children: str, css: str = "", **attributes: str) -> Html:
    inner = "".join(each if isinstance(each, Html) else html.escape(each) for each in children)
    given = ({"class": css} if css else {}) | attributes
    start = name + "".join(f' {key}="{html.escape(value)}"' for key, value in given.items())
    return Html(f"<{start}>\n" if name == "img" else f"<{start}>{inner}</{name}>\n")


def data_address(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def note(text: str) -> Html:
    return tag("p", text, css="note")


def table(header: Sequence[str], rows: Iterable[Sequence[str]], cards: bool = False) -> Html:
    """On a narrow screen, each row of `cards` is a block of labelled lines."""

    def cell(column: int, text: str) -> Html:
        label = {"data-label": header[column]} if cards else {}
        return tag("td", text, css="short" * (len(text) <= _SHORT), **label)

    head = [tag("tr", *(tag("th", each) for each in header))] if header else []
    body = (tag("tr", *(cell(*each) for each in enumerate(row))) for row in rows)
    return tag("div", tag("table", *head, *body, css="cards" * cards), css="scroll")


def picture(svg: bytes, description: str) -> Html:
    image = tag("img", alt=description, src=data_address("image/svg+xml", svg))
    return tag("div", image, css="scroll drawing")


def page(title: str, *children: str, wide: bool = False) -> bytes:
    text = (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width">\n'
        f"{tag('title', title)}<style>{_STYLE}</style>\n"
        f"{tag('body', tag('h1', title), *children, css='wide' * wide)}</html>\n"
    )
    return text.encode(errors="backslashreplace")  # a file's name need not be valid text
