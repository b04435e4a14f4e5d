import pytest

from analysis.reporting.plots import embedded, legend_below, line_style, literal, panel


@pytest.mark.parametrize("outlines", [False, True])
def test_a_plot_is_saved_as_a_pdf_that_publishers_take(tmp_path, outlines):
    figure, axes = panel("A title")
    axes.plot([1, 2], label=literal("_$x^$"), **line_style(0))
    url = embedded(legend_below(figure), tmp_path / "plot.png", outlines)
    pdf = (tmp_path / "plot.pdf").read_bytes()
    assert url.startswith("data:image/png") and len(figure.legends[0].texts) == 1
    assert b"/Type3" not in pdf and (b"/FontFile2" in pdf) != outlines


def test_lines_differ_without_their_colours():
    assert (
        len({(style["linestyle"], style["marker"]) for style in map(line_style, range(40))}) == 40
    )
