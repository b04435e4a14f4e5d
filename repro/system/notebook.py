"""How results show themselves in a Jupyter notebook. Nothing here needs Jupyter to be installed."""

import base64
import html
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from urllib.parse import quote

MOST_EMBEDDED_BYTES = 30_000_000  # a larger file would make the notebook slow to save and to open

_PAGE = (
    'title="{name}" sandbox="allow-scripts allow-downloads" allow="clipboard-write" '
    'style="width: 100%; height: 44rem; border: 1px solid #d1d5db; resize: vertical"'
)
_IMAGE = '<img src="{url}" alt="{name}" style="max-width: 100%">'
_VIDEO = '<video src="{url}" controls loop muted style="max-width: 100%"></video>'
_KINDS = {
    ".png": ("image/png", _IMAGE),
    ".jpg": ("image/jpeg", _IMAGE),
    ".jpeg": ("image/jpeg", _IMAGE),
    ".gif": ("image/gif", _IMAGE),
    ".svg": ("image/svg+xml", _IMAGE),
    ".mp4": ("video/mp4", _VIDEO),
    ".webm": ("video/webm", _VIDEO),
    ".html": ("text/html", f'<iframe src="{{url}}" {_PAGE}></iframe>'),
}


class ShownPath(Path):
    """A path like any other, but a notebook shows the picture, video or page that it names."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        suffix, bundle = self.suffix.lower(), {"text/plain": str(self)}
        if suffix not in _KINDS or not self.is_file():
            return bundle
        (kind, element), name = _KINDS[suffix], html.escape(self.name)
        if self.stat().st_size > MOST_EMBEDDED_BYTES:  # Jupyter serves the files beside a notebook
            url = quote(Path(os.path.relpath(self)).as_posix())
            return bundle | {"text/html": element.format(url=url, name=name)}
        if kind == "text/html":  # in a frame, so that its style does not spread to the notebook
            page = html.escape(self.read_text("utf-8"))
            frame = f'<iframe srcdoc="{page}" {_PAGE.format(name=name)}></iframe>'
            return bundle | {"text/html": frame}
        content = base64.b64encode(self.read_bytes()).decode()
        if kind in ("image/png", "image/jpeg"):  # these also survive an export to PDF
            return bundle | {kind: content}
        return bundle | {
            "text/html": element.format(url=f"data:{kind};base64,{content}", name=name)
        }


def facts_table(title: str, facts: Mapping[str, object]) -> str:
    """A small HTML table for `_repr_html_`. A fact that is None is left out."""
    cell = 'style="text-align: left"'
    rows = "".join(
        f"<tr><th {cell}>{html.escape(name)}</th><td {cell}>{html.escape(str(fact))}</td></tr>"
        for name, fact in facts.items()
        if fact is not None
    )
    # The classes keep MathJax from reading a name with dollar signs as mathematics.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><b>{html.escape(title)}</b></p><table>{rows}</table></div>"
    )
