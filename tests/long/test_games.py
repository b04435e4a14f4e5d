import av
import pytest
from toys import TINY

import analysis
import repro
from repro.scores import paper_scores


@pytest.mark.parametrize("game", paper_scores())
def test_each_of_the_papers_games_trains_evaluates_and_renders(tmp_path, game):
    run = repro.train(game, tmp_path / "run", frames=480, **TINY)
    assert repro.evaluate(run, 1).human_normalized is not None
    with av.open(analysis.saliency_video(run, tmp_path / "clip.mp4", steps=3)) as video:
        assert len(list(video.decode(video=0))) == 3
