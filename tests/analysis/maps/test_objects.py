import numpy as np
import pytest

from analysis import saliency
from analysis.maps.segmentation import MOST_OBJECTS, find_objects


def scene(ball=True, block=True):
    """A bright ball flies past a dark block that stands still, between a wall and a stripe."""
    frames = np.full((4, 84, 84), 90, np.uint8)
    frames[:, :, :5], frames[:, 10:13, 5:] = 200, 140
    for index, frame in enumerate(frames):
        frame[40:42, 20 + 6 * index : 22 + 6 * index] = 250 if ball else 90
        frame[60:68, 50:54] = 10 if block else 90
    return frames


def test_each_object_is_painted_with_the_effect_of_its_absence(agent):
    value, advantage, _ = agent.streams(np.array([scene(), scene(ball=False), scene(block=False)]))
    maps = saliency(agent, scene()[None], "objects")
    asked = saliency(agent, scene()[None], "objects", action=2, versus=3).advantage
    for row, pixel in ((1, (0, 40, 38)), (2, (0, 63, 51))):
        change = (advantage[row] - advantage[0]).numpy()
        assert maps.value[pixel] == pytest.approx(abs(value[row] - value[0]).item(), rel=1e-3)
        assert maps.advantage[pixel] == pytest.approx(np.sqrt(np.mean(change**2)), rel=1e-3)
        assert asked[pixel] == pytest.approx(abs(change[2] - change[3]), rel=1e-3)
    assert (maps.value > 0).sum() == 4 * 4 + 10 * 6  # each where it is now, with a margin


def test_an_object_that_touches_a_line_is_found():
    frames = np.full((4, 84, 84), 40, np.uint8)
    frames[:, range(84), range(84)] = frames[:, 30:34, 33:40] = 160
    labels, _, total = find_objects(frames)
    assert total == 1 and labels[:, 30:34, 33:40].all() and not labels[:, 50:].any()


def test_a_crowd_of_small_objects_is_grouped_and_none_is_lost():
    frames = np.zeros((4, 84, 84), np.uint8)
    frames[:, 2::4, 2::4] = 100
    labels, _, total = find_objects(frames)
    assert labels[frames > 0].all() and total <= MOST_OBJECTS + 36


def test_an_empty_screen_has_an_empty_map(agent):
    assert not saliency(agent, np.full((1, 4, 84, 84), 50, np.uint8), "objects").value.any()
