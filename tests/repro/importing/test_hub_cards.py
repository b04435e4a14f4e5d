import json
import re

import numpy as np
import pytest
import torch
import yaml
from toys import tiny_run

import dueling
import repro
from repro.agents.checkpoints import read_tensors


def test_the_card_has_the_hubs_metadata_and_an_example_that_runs(tmp_path, monkeypatch):
    tiny_run(tmp_path / "run", 200, seed=7, max_episode_frames=80)
    packed = repro.pack(tmp_path / "run", tmp_path / "packed")
    _, front, body = (packed / "README.md").read_text(encoding="utf-8").split("---\n")
    scores = json.loads((packed / "card.json").read_text())["evaluation"]["scores"]
    metadata = yaml.safe_load(front)
    assert metadata["pipeline_tag"] == "reinforcement-learning"
    (result,) = metadata["model-index"][0]["results"]
    assert (result["task"]["type"], result["dataset"]["type"]) == ("reinforcement-learning", "Pong")
    assert result["metrics"][0]["value"] == f"{np.mean(scores):.2f} +/- {np.std(scores):.2f}"
    assert "--seed 7" in body and "30 of them reached that limit" in body
    monkeypatch.chdir(packed)
    names = {}
    exec(re.search(r"```python\n(.*?)```", body, re.S)[1], names)
    assert names["observation"].shape == (4, 84, 84)


@pytest.mark.parametrize("trained_with", [0.0, 0.1])
def test_both_cards_give_a_score_with_sticky_actions(tmp_path, trained_with):
    tiny_run(tmp_path / "run", 200, max_episode_frames=80, sticky_actions=trained_with)
    dueling.main(["pack", str(tmp_path / "run"), "--out", str(tmp_path / "packed"), "--int8"])
    card = json.loads((tmp_path / "packed/card.json").read_text())
    played = [card[name]["sticky_actions"] for name in card if name.endswith("evaluation")]
    assert played == ([0.1] if trained_with else [0.0, 0.25])
    text = (tmp_path / "packed/README.md").read_text(encoding="utf-8")
    assert f"sticky actions at {played[-1]}" in text
    small = tmp_path / "packed/latest.safetensors"
    assert read_tensors(small)[0]["value.hidden.weight"].dtype == torch.int8
