"""The pieces of a self-contained page. Any `str` that is not `Html` is shown as text."""

import base64
import html
import io
from collections.abc import Iterable, Sequence

from PIL import Image

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem;
       color: #1c1c1c; background: white }
h2 { margin: 2.2rem 0 0; border-top: 1px solid #ddd; padding-top: 1rem }
section { overflow-x: auto }
table { border-collapse: collapse }
td, th { padding: 0 .6rem; text-align: left; white-space: pre-wrap }
th { font-weight: 500; color: #555; max-width: 20rem }
img { display: block; max-width: 100% }
td img { image-rendering: pixelated }
.bar { display: inline-block; height: .8em; margin-right: .5em; background: #1f77b4 }
.heat { display: block; margin: 0 -.6rem; padding: .15rem .6rem; text-align: right }
h1, h3, p, li, code, figcaption { overflow-wrap: anywhere }
.pairs, .photos { display: flex; flex-wrap: wrap; gap: .4rem }
.pairs { column-gap: 2rem }
.pairs h3 { margin: .4rem 0; font-size: 1rem }
.photos figure { width: 8rem; margin: 0; font-size: 12px; color: #555 }
.photos img { width: 100%; aspect-ratio: 1; object-fit: contain; background: #f3f3f3 }
.verdict { font-size: 1.25rem }
"""


class Html(str):
    """Markup that this module wrote."""


def _joined(parts: Iterable[str]) -> str:
    return "".join(part if isinstance(part, Html) else html.escape(part) for part in parts)


def tag(name: str, *parts: str, **attributes: str) -> Html:
    written = "".join(f' {k.rstrip("_")}="{html.escape(v)}"' for k, v in attributes.items())
    return Html(f"<{name}{written}>{_joined(parts)}</{name}>")


def table(rows: Iterable[Sequence[str]], head: Sequence[str] = ()) -> Html:
    """The first cell of each row is its heading."""
    lines = [tag("tr", *(tag("th", cell) for cell in head))] if head else []
    lines += [tag("tr", tag("th", row[0]), *(tag("td", cell) for cell in row[1:])) for row in rows]
    return tag("table", *lines)


def address(content: Image.Image | bytes, kind: str = "PNG") -> str:
    if isinstance(content, Image.Image):
        content.save(file := io.BytesIO(), kind)
        content = file.getvalue()
    return f"data:image/{kind.lower()};base64,{base64.b64encode(content).decode()}"


def picture(content: Image.Image | bytes | str, about: str) -> Html:
    source = content if isinstance(content, str) else address(content)
    return Html(f'<img alt="{html.escape(about)}" src="{html.escape(source)}">')


def bar(share: float, text: str) -> Html:
    return tag("span", tag("span", class_="bar", style=f"width:{12 * share:.2f}rem"), text)


def heat(share: float, text: str) -> Html:
    return tag("span", text, class_="heat", style=f"background:rgba(31,119,180,{0.6 * share:.2f})")


def section(title: str, about: str, *parts: str) -> Html:
    return tag("section", tag("h2", title), tag("p", about) if about else "", *parts)


def page(title: str, parts: Iterable[str], style: str = "") -> str:
    meta = Html('<meta charset="utf-8"><meta name="viewport" content="width=device-width">')
    head = tag("head", meta, tag("title", title), tag("style", Html(_STYLE + style)))
    return "<!doctype html>" + tag("html", head, tag("body", tag("h1", title), *parts), lang="en")
