import pytest

from repro import UserError
from repro.agents import run_files
from repro.agents.run_files import Score


@pytest.mark.parametrize(
    "content",
    [
        b"frames,seconds,score\n100,1.5,-1\n2000000,9,3\n",
        b'\xef\xbb\xbfScore,frames,seconds,\r\n"3",2E+06,9,\r\n-1,100,1.5,\r\n,,,\r\n',
        b"frames;seconds;score\r\n100;1,5;-1\r\n;;\r\n2,00E+06;9;3\r\n",
        b"sep=;\nframes;seconds;score\n100;1.5;-1\n2000000;9;3\n",
        b"frames\tseconds\tscore\n100\t1,5\t-1\n\n2000000\t9\t3",
        b'\n,,\nframes, seconds, score\n100, "1.5", -1\n"","",""\n2000000, 9, 3.0\n',
    ],
)
def test_a_csv_as_a_spreadsheet_saves_it(tmp_path, content):
    (tmp_path / "episodes.csv").write_bytes(content)
    scores = run_files.read_scores(tmp_path / "episodes.csv")
    assert scores == [Score(100, 1.5, -1), Score(2_000_000, 9, 3)]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"step,value\n1,2\n", "must start with the columns"),
        (b"frames,seconds,score\n1,2,5,3\n", "line 2"),
        (b"frames,seconds,score\n1,2,3\n4,5\n", "line 3"),
        (b"frames,seconds,score\n1,nan,2\n", "line 2"),
        (b"frames;seconds;score\n8.000;2;3\n", "thousands separators"),
        (b"frames\tseconds\tscore\n8\t2\t1,000\n", "thousands separators"),
        (b"frames,seconds,score\n-1,2,3\n", "negative"),
        ("frames,seconds,score\n".encode("utf-16"), "not UTF-8"),
    ],
)
def test_an_unreadable_csv_is_named(tmp_path, content, cause):
    (tmp_path / "episodes.csv").write_bytes(content)
    with pytest.raises(UserError, match=cause):
        run_files.read_scores(tmp_path / "episodes.csv")
