import base64
import html
import pickle
from pathlib import Path

import pytest

from repro.system.notebook import ShownPath, facts_table


def test_a_shown_path_is_still_a_path(tmp_path):
    path = ShownPath(tmp_path / "figure.png")
    assert isinstance(path, Path) and {path} == {tmp_path / "figure.png"}
    assert path.parent == tmp_path and pickle.loads(pickle.dumps(path)) == path
    assert path._repr_mimebundle_() == {"text/plain": str(path)}  # there is no such file yet


@pytest.mark.parametrize(
    ("name", "kind", "start"),
    [
        ("a.PNG", "image/png", ""),
        ("a.gif", "text/html", '<img src="data:image/gif;base64,'),
        ("a.mp4", "text/html", '<video src="data:video/mp4;base64,'),
    ],
)
def test_pictures_and_videos_are_embedded(tmp_path, name, kind, start):
    (tmp_path / name).write_bytes(b"\xff content")
    shown = ShownPath(tmp_path / name)._repr_mimebundle_(include=None, exclude=None)
    assert shown[kind].startswith(start + base64.b64encode(b"\xff content").decode())


def test_a_page_stays_inside_its_frame(tmp_path):
    page = '<style>body { color: red }</style><p title="λ">{a}</p></iframe>'
    (tmp_path / "report.html").write_text(page, "utf-8")
    frame = ShownPath(tmp_path / "report.html")._repr_mimebundle_()["text/html"]
    assert html.unescape(frame.split('"')[1]) == page and frame.count("<") == 2


def test_a_large_file_is_linked_instead(tmp_path, monkeypatch):
    monkeypatch.setattr("repro.system.notebook.MOST_EMBEDDED_BYTES", 3)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "my clip.mp4").write_bytes(b"1234")
    assert (
        'src="my%20clip.mp4"'
        in ShownPath(tmp_path / "my clip.mp4")._repr_mimebundle_()["text/html"]
    )


def test_facts_stay_text():
    table = facts_table("<i>", {"Name": "<b>mine", "Score": 0, "Origin": None})
    assert "&lt;i&gt;" in table and "&lt;b&gt;mine" in table
    assert ">0<" in table and "Origin" not in table
