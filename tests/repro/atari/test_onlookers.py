import numpy as np

from repro.atari.emulator import Emulator
from repro.atari.games import make_game
from repro.atari.onlookers import Onlooker


def test_an_onlooker_sees_what_it_would_if_it_played():
    rules = {"max_noops": 0, "max_episode_frames": 160}
    played = make_game("ms_pacman", **rules)
    own = make_game("ms_pacman", preprocessing="cleanrl", **rules)
    player, twin = (Emulator(game, np.random.default_rng(0)) for game in (played, own))
    onlooker = Onlooker(own, played)
    for _ in range(45):
        assert np.array_equal(onlooker.observe(player.save()), twin.observation)
        assert not np.array_equal(player.observation[-1], twin.observation[-1])
        for emulator in (player, twin):
            emulator.step(2)
            if emulator.ended:
                emulator.reset()
