import subprocess
import sys

import av
import numpy as np
import pytest
from PIL import Image
from toys import random_agent

import analysis
from analysis.drawing import panels
from analysis.drawing.overlays import PALETTES
from repro import UserError

GAME, VALUE, ADVANTAGE = (np.s_[84:504, x : x + 320] for x in (24, 360, 696))


@pytest.fixture(scope="module")
def agents():
    return [random_agent(max_episode_frames=240), random_agent(kind="dqn", seed=1)]


@pytest.fixture(scope="module")
def recording(agents):
    with analysis.record(agents, 70, start=5) as recorded:
        yield recorded


def decoded(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def test_a_recording_holds_each_agents_view_of_the_same_frames(recording, agents):
    observations = recording["observations"]
    for agent, suffix in zip(agents, ("", "_2"), strict=True):
        np.testing.assert_allclose(
            recording["q" + suffix], agent.streams(observations).q, atol=1e-4
        )
        maps = analysis.saliency(agent, observations)
        np.testing.assert_array_equal(recording["value" + suffix], maps.value)
        np.testing.assert_array_equal(recording["advantage" + suffix], maps.advantage)
    assert np.array_equal(recording["actions"], recording["q"].argmax(1))
    # 240 frames are 60 steps, of which 5 came before the clip. Then a new game begins.
    assert np.flatnonzero(recording["ended"]).tolist() == [54]
    assert not observations[55, :3].any()


def test_start_skips_into_the_same_game(recording, agents):
    with analysis.record(agents[0], 4, start=25, method=None) as later:
        assert np.array_equal(later["screens"], recording["screens"][20:24])


def test_the_mp4_is_h264_at_game_speed_and_shows_what_was_drawn(recording, tmp_path):
    path = analysis.render(recording, tmp_path / "a clip é.mp4")
    with av.open(str(path)) as container:
        video = container.streams.video[0]
        codec = video.codec_context
        assert (codec.name, codec.pix_fmt, video.average_rate) == ("h264", "yuv420p", 15)
    frames = decoded(path)
    assert len(frames) == 70
    drawn = next(panels.frames(recording, "jacobian", PALETTES["red"]))
    assert np.abs(frames[0].astype(int) - drawn).mean() < 2.5
    assert np.array_equal(drawn[GAME][::2, ::2], recording["screens"][0])
    assert np.array_equal(drawn[504:][GAME], drawn[GAME])
    for panel in (VALUE, ADVANTAGE):
        pixels = np.array([frame[panel] for frame in frames], np.int16)
        assert (pixels[..., 0] - pixels[..., 1:].max(axis=-1) > 140).any()


def test_the_chosen_action_is_marked(recording):
    frame = next(panels.frames(recording, "jacobian", PALETTES["red"]))
    rows = np.flatnonzero((frame[216:504, 1060:] == panels._CHOSEN).all(axis=-1).any(axis=1))
    assert set(rows // 40) == {recording["actions"][0]}


def test_a_lead_between_two_outlying_advantages_is_visible(agents):
    with analysis.record(agents[0], 100) as recorded:
        advantages = np.full((100, 6), 0.1)
        advantages[0, :2] = 3.2, 5.1
        recorded.spool.write("advantage_stream", 0, advantages)
        bars = next(panels.frames(recorded, "jacobian", PALETTES["red"]))[[236, 276], 1200:]
    lengths = ((bars == panels._BAR) | (bars == panels._CHOSEN)).all(axis=-1).sum(axis=1)
    assert lengths[0] / lengths[1] == pytest.approx(3.2 / 5.1, abs=0.02)


def test_a_part_of_a_recording_as_a_plain_video(recording, tmp_path):
    out = tmp_path / "a.mp4"
    frames = decoded(analysis.render(recording, out, method="none", start=np.int64(40), steps=3))
    assert [frame.shape for frame in frames] == [(840, 640, 3)] * 3
    errors = np.abs(recording["screens"].astype(int) - frames[0][1::4, 1::4]).mean(axis=(1, 2, 3))
    assert errors.argmin() == 35
    with pytest.raises(UserError, match="steps 5 to 74, not 75"):
        analysis.render(recording, out, start=70, steps=6)


def test_an_npz_is_plain_numpy_and_renders_without_torch(agents, tmp_path):
    options = {"steps": 3, "start": 20, "method": "sarfa", "action": "left"}
    saved = analysis.saliency_video(agents[0], tmp_path / "a.npz", **options)
    with np.load(saved) as arrays:
        assert arrays["advantage"].shape == (3, 84, 84) and "value" not in arrays
    script = (
        "import analysis, sys; analysis.render(*sys.argv[1:]); assert 'torch' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script, saved, tmp_path / "later.mp4"], check=True)
    direct = analysis.saliency_video(agents[0], tmp_path / "direct.mp4", **options)
    assert np.array_equal(decoded(direct), decoded(tmp_path / "later.mp4"))
    saved.write_bytes(saved.read_bytes()[:-50])
    with pytest.raises(UserError, match="not a whole recording"):
        analysis.render(saved, tmp_path / "later.mp4")


def test_a_gif_loops_at_game_speed(tmp_path):
    with Image.open(
        analysis.saliency_video(random_agent("seaquest"), tmp_path / "a.gif", steps=6)
    ) as gif:
        assert (gif.n_frames, gif.info["loop"]) == (6, 0)
        assert gif.info["duration"] in (60, 70)  # GIF counts in hundredths of a second


def test_a_gif_shows_what_was_drawn(recording, tmp_path):
    with (
        recording.part(30, 7) as part,
        Image.open(analysis.render(part, tmp_path / "a.gif")) as gif,
    ):
        *_, drawn = panels.frames(part, "jacobian", PALETTES["red"])
        gif.seek(6)
        assert np.abs(np.asarray(gif.convert("RGB"), int) - drawn).mean() < 1


@pytest.mark.parametrize(
    ("games", "out", "options", "cause"),
    [
        (["pong", "enduro"], "a.mp4", {}, "of one game"),
        (["pong"] * 33, "a.mp4", {}, "room for 24 agents"),
        (["pong"], "a.html", {"method": "none"}, "needs maps"),
        (["pong"], "a.mp4", {"layer": "encoder.relu2"}, "Only gradcam"),
        (["pong"], "a.avi", {}, "must end in .mp4"),
        (["pong"], "file/a.mp4", {}, "Cannot write"),
        (["pong"], "a.mp4", {"steps": 0}, "steps must be at least 1"),
        (["pong"], "a.mp4", {"steps": 10**12}, "GB free"),
    ],
)
def test_refusals_leave_no_file(tmp_path, games, out, options, cause):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=cause):
        analysis.saliency_video([random_agent(game) for game in games], tmp_path / out, **options)
    assert [path.name for path in tmp_path.iterdir()] == ["file"]
