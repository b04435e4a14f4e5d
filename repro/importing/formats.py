"""Every format that can be imported: a function that recognises it, and one that converts it."""

from repro.importing import stable_baselines
from repro.importing.conversion import Converted, Format, Training
from repro.importing.state_dicts import Layer, Saved
from repro.system.errors import UserError


def _numbered(saved: Saved, name: str, *numbers: int) -> list[Layer]:
    return saved.layers(*(f"{name}.{number}" for number in numbers))


def _cleanrl_dqn(saved: Saved) -> Converted:
    if saved.has("actor."):
        raise UserError("it is an actor-critic, such as CleanRL's PPO")
    layers = _numbered(saved, "network", 0, 2, 4, 7, 9)
    return Converted(
        "CleanRL DQN", "dqn", "cleanrl", "single", layers[:3], layers[3:], training=_args(saved)
    )


def _cleanrl_c51(saved: Saved) -> Converted:
    layers = _numbered(saved, "network", 0, 2, 4, 7, 9)
    return Converted(
        "CleanRL C51",
        "c51",
        "cleanrl",
        "categorical",
        layers[:3],
        layers[3:],
        support=saved.take("atoms"),
        training=_args(saved),
    )


def _args(saved: Saved) -> Training:
    """CleanRL's command-line arguments, where the script saved them."""
    args = saved.facts
    kinds = {"gamma": (int, float), "total_timesteps": (int,), "seed": (int,), "env_id": (str,)}
    for name, kind in kinds.items():
        if args.get(name) is not None and not isinstance(args[name], kind):
            raise UserError(f"its {name} is {args[name]!r}")
    game, version, _ = (args.get("env_id") or "").partition("NoFrameskip-v4")
    if game and not version:
        raise UserError(
            f"it was trained on {game}, which skips frames or repeats actions beneath CleanRL's "
            "wrappers. Only the NoFrameskip-v4 games are reproduced"
        )
    return Training(args.get("gamma"), args.get("total_timesteps"), args.get("seed"), game or None)


def _pfrl_dqn(saved: Saved) -> Converted:
    convolutions, linears = _numbered(saved, "0.layers", 0, 1, 2), saved.layers("0.output", "1")
    return Converted("PFRL DQN", "dqn", "pfrl", "single", convolutions, linears)


def _pfrl_dueling(saved: Saved) -> Converted:
    names = [f"{s}_stream.{layer}" for s in "av" for layer in ("hidden_layers.0", "output")]
    convolutions, linears = _numbered(saved, "conv_layers", 0, 1, 2), saved.layers(*names)
    return Converted("PFRL dueling", "dueling", "pfrl", "dueling", convolutions, linears)


def _pfrl_rainbow(saved: Saved) -> Converted:
    """One wide layer holds both streams' hidden units, the advantage's first."""
    (name, weight, bias), advantage, value = saved.layers("main_stream", "a_stream", "v_stream")
    halves = zip(weight.tensor_split(2), bias.tensor_split(2), strict=True)
    first, second = (Layer(name, *half) for half in halves)
    convolutions, linears = (
        _numbered(saved, "conv_layers", 0, 1, 2),
        [first, advantage, second, value],
    )
    return Converted(
        "PFRL Rainbow", "rainbow", "pfrl", "categorical-dueling", convolutions, linears
    )


def _kaixhin_rainbow(saved: Saved) -> Converted:
    """Its weights are published in two releases, and neither has the paper's encoder.

    Release 1.3 pads the first convolution, which only its older names show. Release 1.4 is the
    data-efficient Rainbow.
    """
    if saved.has("conv1."):
        encoder, convolutions = "nature-padded", saved.layers("conv1", "conv2", "conv3")
    elif saved.has("convs.4."):
        encoder, convolutions = "nature", _numbered(saved, "convs", 0, 2, 4)
    else:
        encoder, convolutions = "data-efficient", _numbered(saved, "convs", 0, 2)
    origin = "Kaixhin " + ("data-efficient Rainbow" if encoder == "data-efficient" else "Rainbow")
    linears = saved.layers("fc_h_a", "fc_z_a", "fc_h_v", "fc_z_v")
    return Converted(
        origin, "rainbow", "kaixhin", "categorical-dueling", convolutions, linears, encoder
    )


def _tianshou_dqn(saved: Saved) -> Converted:
    """Version 2 saves the algorithm, which holds the policy. Its pixels are not scaled."""
    net = "policy.model.net" if saved.has("policy.") else "model.net"
    saved.ignore("model_old.")
    convolutions, linears = _numbered(saved, f"{net}.0", 0, 2, 4), _numbered(saved, net, 1, 3)
    return Converted(
        "Tianshou DQN", "dqn", "tianshou", "single", convolutions, linears, input_scale=1
    )


# The first that recognises a file converts it.
FORMATS = [
    *stable_baselines.FORMATS,
    Format(lambda saved: saved.has("network.0.", "atoms"), _cleanrl_c51),
    Format(lambda saved: saved.has("network.0."), _cleanrl_dqn),
    Format(lambda saved: saved.has("0.layers.0."), _pfrl_dqn),
    Format(lambda saved: saved.has("conv_layers.0.", "main_stream."), _pfrl_rainbow),
    Format(lambda saved: saved.has("conv_layers.0.", "a_stream."), _pfrl_dueling),
    Format(lambda saved: saved.has("fc_h_a.", "fc_z_v."), _kaixhin_rainbow),
    Format(
        lambda saved: saved.has("model.net.0.0.") or saved.has("policy.model.net.0.0."),
        _tianshou_dqn,
    ),
]
