"""A model card in the Hugging Face Hub's form, so that a packed run can be uploaded as it is."""

import json

import numpy as np

from repro.agents.agent import Agent
from repro.agents.run_files import CONFIG, EPISODES, LATEST
from repro.atari.emulator import action_names
from repro.config.plugins import plugins_in
from repro.evaluation import Evaluation

HUB_CARD = "README.md"


def hub_card(
    agent: Agent, evaluation: Evaluation, with_sticky: Evaluation | None, command: str
) -> str:
    """The text of README.md for a run that `command` trains and that scored `evaluation`."""
    game, count = agent.game, len(evaluation.scores)
    title = f"{agent.kind} on {game.title}"
    score, also = _score(evaluation), ""
    if with_sticky:
        probability = with_sticky.sticky_actions
        also = f"\nWith sticky actions at {probability:g}, it scored {_score(with_sticky)}."
    sticky = (
        f"sticky actions at {game.sticky_actions:g}" if game.sticky_actions else "no sticky actions"
    )
    cut_off = f" {evaluation.cut_off} of them reached that limit." if evaluation.cut_off else ""
    plugins = plugins_in(vars(agent.network.architecture))
    needs = flag = keyword = ""
    if plugins:
        parts = " and ".join(f"the {role} `{name}`" for role, name in plugins.items())
        needs = f"Below, `FILE.py` stands for the plug-in that registers {parts}.\n\n"
        flag, keyword = " --plugin FILE.py", ', plugin="FILE.py"'
    return f"""\
{_front_matter(agent, title, score)}

# {title}

A `{agent.kind}` agent that was trained for {agent.frames:,} frames of Atari {game.title} with the
`dueling-atari` package.

## Score

It scored **{score}**, the mean and standard deviation of {count} episodes. Scores are raw and cover
all lives. Episodes began with up to {game.max_noops} no-op frames and were cut off at
{game.max_episode_frames:,} frames, with {sticky} and ε = {evaluation.epsilon:g}.{cut_off}{also}

## Use

{needs}In this folder, `dueling saliency . --out saliency.mp4{flag}` shows where it looks.
To play it in a Gymnasium loop:

```python
import repro

agent = repro.load_agent("{LATEST}"{keyword})
env = repro.make_env(agent)
observation, info = env.reset(seed=0)
observation, reward, terminated, truncated, info = env.step(agent.act(observation))
```

An observation is four grey 84x84 frames. The actions are {", ".join(action_names(game))}.

## Training

```sh
{command}
```

`{CONFIG}` holds every setting, and `{EPISODES}` the score of each training episode.
"""


def _score(evaluation: Evaluation) -> str:
    return f"{evaluation.mean:.2f} +/- {np.std(evaluation.scores):.2f}"


def _front_matter(agent: Agent, title: str, score: str) -> str:
    """The Hub's metadata. Each value is written as JSON, which is also YAML."""
    task = "reinforcement-learning"
    environment = agent.game.title.replace(" ", "")
    result = {
        "task": {"type": task, "name": task},
        "dataset": {"type": environment, "name": f"Atari {agent.game.title}"},
        "metrics": [{"type": "mean_reward", "name": "mean_reward", "value": score}],
    }
    metadata = {
        "library_name": "dueling-atari",
        "pipeline_tag": task,
        "tags": [task, "deep-reinforcement-learning", "atari", environment, agent.kind],
        "model-index": [{"name": title, "results": [result]}],
    }
    return "\n".join(["---", *(f"{k}: {json.dumps(v)}" for k, v in metadata.items()), "---"])
