"""What a network's two outputs are, and the words for them."""

from typing import Literal, NamedTuple

Heads = Literal["dueling", "single", "actor-critic"]


class Labels(NamedTuple):
    value: str
    advantage: str
    bars: str  # what the numbers of the second output are
    origin: str
    derived: bool = False
    has_q: bool = True


LABELS: dict[Heads, Labels] = {
    "dueling": Labels("VALUE", "ADVANTAGE", "A(s, a)", "two learned streams"),
    "single": Labels("VALUE", "ADVANTAGE", "A(s, a)", "V = mean Q and A = Q − mean Q", True),
    "actor-critic": Labels(
        "CRITIC", "POLICY", "logits", "a critic, and a policy's centred logits", has_q=False
    ),
}
