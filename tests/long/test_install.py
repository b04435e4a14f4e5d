import subprocess
import sys
import venv
from pathlib import Path

import pytest
from toys import TINY, flags

import dueling

ROOT = Path(dueling.__file__).parent


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_trains_renders_and_compares(tmp_path, source):
    def run(*command):
        subprocess.run(command, cwd=tmp_path, check=True)

    package = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "pip", "wheel", "--quiet", "--no-deps", ROOT)
        (package,) = tmp_path.glob("*.whl")
    venv.create(tmp_path / "venv", with_pip=True)
    tools = tmp_path / "venv" / ("Scripts" if sys.platform == "win32" else "bin")
    run(tools / "pip", "install", "--quiet", "--constraint", ROOT / "constraints.txt", package)

    tiny = flags(TINY | {"eval_episodes": 1})
    run(tools / "dueling", "train", "pong", "--frames", "400", "--out", "мой run", *tiny)
    for out in ("my clip.mp4", "游戏.html"):
        run(tools / "dueling", "saliency", "enduro-dueling", "--steps", "5", "--out", out)
        assert (tmp_path / out).stat().st_size > 10_000
    run(tools / "dueling", "compare", "мой run", "pong-dqn", "--out", "report")
    assert len((tmp_path / "report/summary.csv").read_bytes().splitlines()) == 3
