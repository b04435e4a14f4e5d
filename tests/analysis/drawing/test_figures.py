import numpy as np
import pytest
from PIL import Image
from toys import TINY

import analysis
import repro
from analysis.drawing import figures
from repro import UserError


@pytest.fixture
def sheets(monkeypatch):
    """The Matplotlib figures, as they would have been saved."""
    drawn = []
    monkeypatch.setattr(figures, "save_sheet", lambda sheet, *_: drawn.append(sheet))
    return drawn


def pictured(sheet):
    return [axes for axes in sheet.axes if axes.images]


def test_figures_are_png_or_pdf_with_red_on_them(agent, tmp_path):
    with Image.open(analysis.figure(agent, tmp_path / "a.png", steps=9)) as image:
        red, green, _ = np.asarray(image.convert("RGB"), int).T
    assert (red - green > 120).any()
    pdf = analysis.figure(agent, tmp_path / "a.pdf", steps=2, at=np.array([3]), method="sarfa")
    assert pdf.read_bytes().startswith(b"%PDF")


def test_labels_name_the_rows_or_in_landscape_the_pairs(agent, tmp_path, sheets):
    options = {"at": [1, 3], "steps": 4, "labels": ["Before", "A $5 shot"]}
    for landscape in (False, True):
        analysis.figure(agent, tmp_path / "a.png", landscape=landscape, **options)
    upright, wide = sheets
    assert [axes.get_ylabel() for axes in pictured(upright)] == ["Before", "", r"A \$5 shot", ""]
    assert [t.get_text() for axes in wide.axes for t in axes.texts] == ["Before", r"A \$5 shot"]
    assert upright.get_figheight() > upright.get_figwidth()
    assert wide.get_figwidth() > 2 * wide.get_figheight()
    with pytest.raises(UserError, match="one label for each of the 2"):
        analysis.figure(agent, tmp_path / "a.png", labels=["Only one"])


def test_a_users_own_states_are_drawn_on_their_own_screens(agent, observations, tmp_path, sheets):
    screens = np.full((2, 210, 160, 3), 77, np.uint8)
    options = {"screens": screens, "method": "jacobian,objects", "strength": 0}
    analysis.draw_maps(agent, observations[:2], tmp_path / "a.png", **options)
    panels = pictured(sheets[0])
    assert len(panels) == 8 and all((axes.images[0].get_array() == 77).all() for axes in panels)
    assert panels[2].get_xlabel() == f"V = {agent.streams(observations[1:2]).value[0]:.2f}"
    with pytest.raises(UserError, match=r"shape \[3, height"):
        analysis.draw_maps(agent, observations[:3], tmp_path / "a.png", screens=screens)


def test_snapshots_each_get_a_column(tmp_path, sheets):
    run = repro.train("pong", tmp_path / "run", frames=400, first_snapshot_frames=100, **TINY)
    analysis.figure(run, tmp_path / "a.png", steps=4, at=[3], snapshots=True)
    titles = [axes.get_title() for axes in pictured(sheets[0])]
    assert titles == ["104 frames", "200 frames", "400 frames", "", "", ""]
    with pytest.raises(UserError, match="no snapshots"):
        analysis.figure(run / "latest.safetensors", tmp_path / "a.png", snapshots=True)
