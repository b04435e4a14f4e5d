"""Files as each library saves them. Each writer returns that library's own Q, as a function.

The weights are random, but large enough that the frames decide the outputs.
"""

import gymnasium
import numpy as np
import pfrl
import pytest
import sb3_contrib
import stable_baselines3
import torch
import torch.nn.functional as F
from torch import nn

SUPPORT = torch.linspace(-10, 10, 51)


def stirred(module, first_layer_gain=1.0):
    generator = torch.Generator().manual_seed(0)
    for index, weight in enumerate(module.parameters()):
        size = 0.1 if weight.ndim == 1 else (2 / weight[0].numel()) ** 0.5
        weight.detach().normal_(
            0, size * (first_layer_gain if index == 0 else 1), generator=generator
        )
    return module


class Spaces(gymnasium.Env):
    """All that a library reads of Pong in order to build a network."""

    def __init__(self, shape=(84, 84, 4), dtype=np.uint8):
        self.observation_space = gymnasium.spaces.Box(
            0, 255 if dtype == np.uint8 else 1, shape, dtype
        )
        self.action_space = gymnasium.spaces.Discrete(6)


def sb3_policy(path, name, env=None, policy="CnnPolicy", gain=1.0, **options):
    algorithm = getattr(stable_baselines3, name, None) or getattr(sb3_contrib, name)
    options |= {"buffer_size": 10} if "DQN" in name else {"n_steps": 128}
    model = algorithm(policy, env or Spaces(), device="cpu", **options)
    model.num_timesteps = 1000
    stirred(model.policy, gain)
    with path.open("wb") as file:
        model.save(file)
    return model.policy


def sb3_dqn(path):
    return sb3_policy(path, "DQN").q_net


def sb3_qr_dqn(path):
    policy = sb3_policy(path, "QRDQN", policy_kwargs={"n_quantiles": 20})
    return lambda frames: policy.quantile_net(frames).mean(1)


def nature():
    layers = [nn.Conv2d(4, 32, 8, 4), nn.ReLU(), nn.Conv2d(32, 64, 4, 2), nn.ReLU()]
    return [*layers, nn.Conv2d(64, 64, 3), nn.ReLU()]


def cleanrl_network(outputs=6):
    head = [nn.Flatten(), nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, outputs)]
    return stirred(nn.ModuleDict({"network": nn.Sequential(*nature(), *head)}))


def cleanrl_dqn(path):
    module = cleanrl_network()
    torch.save(module.state_dict(), path)
    return lambda frames: module.network(frames / 255)


def cleanrl_c51(path, env_id="PongNoFrameskip-v4"):
    module, atoms = cleanrl_network(6 * 21), torch.linspace(-3, 7, 21)
    module.register_buffer("atoms", atoms)
    args = {"env_id": env_id, "seed": 2, "gamma": 0.95, "total_timesteps": 500, "n_atoms": 21}
    torch.save({"model_weights": module.state_dict(), "args": args}, path)
    return lambda frames: module.network(frames / 255).view(-1, 6, 21).softmax(2) @ atoms


def by_pfrl(path, network):
    optimizer, replay = torch.optim.Adam(network.parameters()), pfrl.replay_buffers.ReplayBuffer()
    pfrl.agents.DQN(stirred(network), optimizer, replay, 0.99, None).save(str(path.parent))
    path.with_name("model.pt").rename(path)
    return lambda frames: network(frames / 255).q_values


def pfrl_dqn(path):
    head = pfrl.q_functions.DiscreteActionValueHead()
    return by_pfrl(path, nn.Sequential(pfrl.nn.LargeAtariCNN(), nn.Linear(512, 6), head))


def pfrl_dueling(path):
    return by_pfrl(path, pfrl.q_functions.DuelingDQN(6))


def pfrl_rainbow(path, low=-10, high=10):
    network = pfrl.q_functions.DistributionalDuelingDQN(6, 51, low, high)
    pfrl.nn.to_factorized_noisy(network, sigma_scale=0.5)
    q = by_pfrl(path, network)
    for name, weight in network.named_parameters():
        if ".sigma." in name:  # PFRL never switches its noise off itself
            weight.detach().zero_()
    return q


def kaixhin_rainbow(path, convolutions=None, features=3136, width=64, old_names=False):
    convs = stirred(nn.Sequential(*(convolutions or nature())))
    sizes = {
        "h_v": (features, width),
        "h_a": (features, width),
        "z_v": (width, 51),
        "z_a": (width, 306),
    }
    fc = stirred(nn.ModuleDict({name: nn.Linear(*size) for name, size in sizes.items()}))
    saved = {}
    for name, weight in convs.state_dict().items():
        saved[f"conv{int(name[0]) // 2 + 1}{name[1:]}" if old_names else f"convs.{name}"] = weight
    for name, mean in fc.state_dict().items():
        saved |= {f"fc_{name}_{part}": torch.ones_like(mean) for part in ("sigma", "epsilon")}
        saved[f"fc_{name}_mu"] = mean
    torch.save(saved, path, _use_new_zipfile_serialization=False)  # as in 2019

    def q(frames):
        x = convs(frames / 255).flatten(1)
        v, a = (fc[f"z_{s}"](F.relu(fc[f"h_{s}"](x))).view(len(x), -1, 51) for s in "va")
        q.value = v[:, 0].softmax(1) @ SUPPORT
        return (v + a - a.mean(1, keepdim=True)).softmax(2) @ SUPPORT

    return q


def kaixhin_release_1_3(path):
    return kaixhin_rainbow(path, [nn.Conv2d(4, 32, 8, 4, 1), *nature()[1:]], old_names=True)


def kaixhin_release_1_4(path):
    convolutions = [nn.Conv2d(4, 32, 5, 5), nn.ReLU(), nn.Conv2d(32, 64, 5, 5), nn.ReLU()]
    return kaixhin_rainbow(path, convolutions, 576, 256)


def tianshou_1(path):
    head = [nn.Linear(3136, 512), nn.ReLU(), nn.Linear(512, 6)]
    net = stirred(nn.Sequential(nn.Sequential(*nature(), nn.Flatten()), *head), 1 / 255)
    saved = {f"model.net.{name}": weight for name, weight in net.state_dict().items()}
    torch.save(saved | {k.replace("model", "model_old"): 0 * w for k, w in saved.items()}, path)
    return lambda frames: net(frames.float())


def tianshou_2(path):
    networks = pytest.importorskip("tianshou.env.atari.atari_network")
    from tianshou.algorithm.modelfree.dqn import DQN, DiscreteQLearningPolicy
    from tianshou.algorithm.optim import AdamOptimizerFactory

    net = stirred(networks.DQNet(4, 84, 84, 6), 1 / 255)
    policy = DiscreteQLearningPolicy(model=net, action_space=Spaces().action_space)
    algorithm = DQN(policy=policy, optim=AdamOptimizerFactory(), target_update_freq=500)
    torch.save(algorithm.state_dict(), path)
    return lambda frames: net(frames)[0]


# Each writer, with the origin and the preprocessing that its file must be given.
WRITERS = {
    sb3_dqn: ("Stable-Baselines3 DQN", "stable-baselines3"),
    sb3_qr_dqn: ("sb3-contrib QR-DQN", "stable-baselines3"),
    cleanrl_dqn: ("CleanRL DQN", "cleanrl"),
    cleanrl_c51: ("CleanRL C51", "cleanrl"),
    pfrl_dqn: ("PFRL DQN", "pfrl"),
    pfrl_dueling: ("PFRL dueling", "pfrl"),
    pfrl_rainbow: ("PFRL Rainbow", "pfrl"),
    kaixhin_rainbow: ("Kaixhin Rainbow", "kaixhin"),
    kaixhin_release_1_3: ("Kaixhin Rainbow", "kaixhin"),
    kaixhin_release_1_4: ("Kaixhin data-efficient Rainbow", "kaixhin"),
    tianshou_1: ("Tianshou DQN", "tianshou"),
    tianshou_2: ("Tianshou DQN", "tianshou"),
}
