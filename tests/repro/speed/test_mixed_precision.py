import shutil
from fnmatch import fnmatch

import pytest
import torch
from toys import random_agent, same_weights

from repro.config.presets import make_settings
from repro.speed.mixed_precision import Weights


def weights_for(dtype=torch.float32, seed=0, **choices):
    settings = make_settings({"compile": False, **choices})
    return Weights(random_agent(seed=seed).network, dtype, settings)


def step(weights, observations, scale=1.0):
    weights.descend(scale * weights.online(torch.from_numpy(observations)).q.square().sum(), 1e-3)
    return weights


def test_the_paper_clips_the_gradient_to_norm_10(observations):
    state = step(weights_for(preset="paper"), observations, 1e3).state()
    means = torch.cat(
        [t.flatten() for name, t in state.items() if fnmatch(name, "optimizer.*.mean")]
    )
    assert means.double().norm().item() == pytest.approx(0.05 * 10, rel=1e-3)


def test_steps_too_small_for_bfloat16_add_up_in_the_master(observations):
    weights = step(weights_for(torch.bfloat16), observations)
    master, online = weights.master.encoder.conv2.weight, weights.online.encoder.conv2.weight
    assert torch.equal(online, master.bfloat16())
    assert not torch.equal(online.float(), master)
    assert weights.online(torch.from_numpy(observations)).q.dtype == torch.float32


@pytest.mark.parametrize("preset", ["fast", "paper"])
def test_restored_weights_take_the_same_next_step(observations, preset):
    first, second = (
        step(weights_for(preset=preset), observations),
        weights_for(seed=1, preset=preset),
    )
    as_in_a_file = torch.contiguous_format
    second.restore({name: t.clone(memory_format=as_in_a_file) for name, t in first.state().items()})
    assert same_weights(step(first, observations[:2]).master, step(second, observations[:2]).master)


@pytest.mark.parametrize("compiler", ["g++", "no-such-compiler"])
def test_the_compiled_step_equals_the_plain_one(observations, compiler, caplog):
    if compiler == "g++" and not shutil.which(compiler):
        pytest.skip("no C++ compiler")
    caplog.set_level("INFO", "repro")
    torch.compiler.reset()
    options = {"preset": "paper", "weight_decay": 0.5 * (compiler != "g++")}  # two graphs to cache
    plain = step(weights_for(torch.bfloat16, **options), observations)
    with torch._inductor.config.patch({"cpp.cxx": (compiler,)}):
        fused = step(weights_for(torch.bfloat16, compile=True, **options), observations)
    assert ("No working C++ compiler" in caplog.text) == (compiler != "g++")
    torch.testing.assert_close(fused.state(), plain.state())
    assert torch.equal(
        fused.online.value.hidden.weight, fused.master.value.hidden.weight.bfloat16()
    )
