import re

import repro
from benchmarks import packing


def figures(capsys, run, packed):
    packing.main(run, packed, steps=40)
    return [float(figure) for figure in re.findall(r": ([\d.]+)", capsys.readouterr().out)]


def test_an_int8_copy_acts_and_looks_like_its_agent_and_another_agent_does_not(tmp_path, capsys):
    small = tmp_path / "small.safetensors"
    repro.save_agent(repro.load_agent("pong-dueling"), small, half=True, int8=True)
    same_action, *correlations = figures(capsys, "pong-dueling", str(small))
    assert same_action >= 95 and len(correlations) == 2 and min(correlations) > 0.99
    same_action, *correlations = figures(capsys, "pong-dueling", "pong-dqn")
    assert same_action < 80 and max(correlations) < 0.9
