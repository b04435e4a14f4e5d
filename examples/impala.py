"""The residual encoder of IMPALA (Espeholt et al., 2018) in place of the paper's CNN.

dueling train pong --plugin examples/impala.py --encoder impala
"""

from torch import Tensor, nn

import repro


class Residual(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.branch = nn.Sequential(
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
            nn.ReLU(),
            nn.Conv2d(channels, channels, 3, padding=1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.branch(x)


def stage(inputs: int, outputs: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, 3, padding=1),
        nn.MaxPool2d(3, stride=2, padding=1),
        Residual(outputs),
        Residual(outputs),
    )


@repro.register_encoder("impala")
def impala() -> nn.Module:
    """Scaled frames [B, 4, 84, 84] -> features [B, 32, 11, 11], which dueling flattens."""
    return nn.Sequential(stage(4, 16), stage(16, 32), stage(32, 32), nn.ReLU())
