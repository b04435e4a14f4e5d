import json
import re

import numpy as np
import yaml
from toys import tiny_run

import repro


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
