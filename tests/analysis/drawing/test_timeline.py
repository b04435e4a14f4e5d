from types import SimpleNamespace

import numpy as np

from analysis.drawing.timeline import matters, timeline_rows
from analysis.recording.storage import Viewer


def test_only_disagreements_that_cost_either_agent_count():
    steps = [
        ([9, 0, 0], [900, 0, 0]),  # they agree
        ([0.1, 0, 0], [0, 10, 0]),  # neither cares much
        ([9, 0, 0], [0, 10, 0]),  # the first minds
        ([0.1, 0, 0], [0, 900, 0]),  # the second minds, in its own units
        ([0, 9, 0], [900, 900, 0]),  # one of the second's two best is the first's
        ([0, 0, 0], [0, 0, 900]),  # all are alike to the first
    ]
    first, second = np.array(steps).swapaxes(0, 1)
    expected = [False, False, True, True, False, False]
    assert matters([first, second]).tolist() == matters([second, first]).tolist() == expected
    assert not matters([first * 1e-6, second * 1e-8]).any()  # rounding noise


def test_logits_get_a_row_of_their_own_and_stakes_stand_until_the_next():
    class Recorded(dict):
        viewers = (Viewer("a", "actor-critic"), Viewer("b", "dueling"))
        clip = SimpleNamespace(viewers=viewers, stakes_every=2)

    zeros, lead = np.zeros(4), np.tile([1.0, 0], (4, 1))
    recording = Recorded(value_stream=zeros, value_stream_2=zeros, rewards=zeros)
    recording |= {"advantage_stream": 9 * lead, "advantage_stream_2": lead}
    recording["stakes"] = np.array([np.nan, 2, np.nan, 3])
    rows = dict(timeline_rows(recording))
    np.testing.assert_equal([rows["gap"], rows["logit-gap"]], [{1: zeros + 1}, {0: zeros + 9}])
    np.testing.assert_equal(rows["stakes"][None], [np.nan, 2, 2, 3])
