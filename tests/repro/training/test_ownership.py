import shutil

import pytest
from toys import TINY, random_agent, tiny_run

import repro
from repro import UserError
from repro.agents.sources import locate
from repro.config.presets import make_settings
from repro.system.files import check_output
from repro.training import ownership, packing


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != ".lock")
    return {path: path.read_bytes() for path in files}


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A finished run, and a copy of its resume state from earlier on."""
    folder = tmp_path_factory.mktemp("ownership")
    shutil.copytree(tiny_run(folder / "run", 80) / "resume", folder / "older")
    return tiny_run(folder / "run", 400, eval_episodes=1)


@pytest.fixture
def run(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "run")


def keep_only(run, *names):
    for path in run.iterdir():
        if path.name not in names:
            shutil.rmtree(path) if path.is_dir() else path.unlink()


def older_state(run, finished):
    shutil.rmtree(run / "resume")
    shutil.copytree(finished.parent / "older", run / "resume")


MISHAPS = {
    "state renamed": lambda run, _: (run / "resume/state.safetensors").rename(
        run / "resume/state.bak"
    ),
    "only the best": lambda run, _: keep_only(run, "config.json", "best.safetensors", ".lock"),
    "only curves": lambda run, _: keep_only(run, "config.json", "episodes.csv", "card.json"),
    "no config": lambda run, _: (run / "config.json").unlink(),
    "an older state": older_state,
}


@pytest.mark.parametrize("mishap", MISHAPS)
def test_results_that_cannot_resume_are_never_trained_over(run, finished, mishap):
    MISHAPS[mishap](run, finished)
    before = contents(run)
    with pytest.raises(UserError, match="another --out"):
        tiny_run(run, 800)
    assert contents(run) == before


def test_refusals_touch_nothing(run, tmp_path, monkeypatch):
    monkeypatch.setattr(ownership, "_LOCK_WAIT_SECONDS", 0)
    (tmp_path / "thesis.tex").write_text("mine")
    with ownership.claim(run, make_settings(TINY)):
        before = contents(tmp_path)
        with pytest.raises(UserError, match="Another process"):
            tiny_run(run, 800)
        with pytest.raises(UserError, match=r"batch_size 4 \(now 8\)"):
            tiny_run(run, 800, batch_size=8)
        with pytest.raises(UserError, match="something other than this run"):
            tiny_run(tmp_path, 160)
        with pytest.raises(UserError, match=r"needs about .* GB, and there are"):
            tiny_run(tmp_path / "new", 10**13, replay_capacity=10**12)
        with pytest.raises(UserError, match="do not suit ppo"):
            repro.train(config=run, out=tmp_path / "new", agent="ppo")
        assert contents(tmp_path) == before


@pytest.mark.parametrize(
    "name", ["latest.safetensors", "snapshots/1.safetensors", "resume/state.safetensors"]
)
def test_no_other_command_writes_a_runs_files(run, name):
    before = contents(run)
    with pytest.raises(UserError, match="belongs to the run"):
        check_output(run / name, [".safetensors"])
    with pytest.raises(UserError, match="belongs to the run"):
        repro.save_agent(random_agent(), run / name)
    assert contents(run) == before
    assert check_output(run / "clip.mp4", [".mp4"]) == ".mp4"


def test_a_users_own_checkpoints_may_have_a_runs_names(tmp_path):
    for name in 2 * ["latest.safetensors", "best.safetensors", "snapshots/1.safetensors"]:
        repro.save_agent(random_agent(), tmp_path / name)
    assert len(contents(tmp_path)) == 3


def test_a_run_that_diverged_with_nothing_saved_can_be_tried_again(tmp_path):
    with pytest.raises(UserError, match="diverged"):
        tiny_run(tmp_path, 400, learning_rate=1e30)
    assert repro.load_agent(tiny_run(tmp_path, 240)).settings["learning_rate"] == 5e-4


def test_an_interrupted_pack_leaves_nothing(run, tmp_path, monkeypatch):
    def ctrl_c(*_, **__):
        raise KeyboardInterrupt

    monkeypatch.setattr(packing, "evaluate", ctrl_c)
    with pytest.raises(KeyboardInterrupt):
        repro.pack(run, tmp_path / "packed")
    assert list(tmp_path.iterdir()) == [run]
    with pytest.raises(UserError, match="another --out"):
        repro.pack(run, run)


def test_a_report_does_not_hide_the_shipped_agent_of_its_name(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pong-dqn").mkdir()
    (tmp_path / "pong-dqn/report.html").touch()
    run.rename("pong-a2c")
    assert locate("pong-dqn") == repro.shipped_agents()["pong-dqn"]
    assert locate("pong-a2c").resolve() == tmp_path / "pong-a2c"
