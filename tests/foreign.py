"""Networks as other people write them, for the tests of importing and of the saliency methods."""

import torch
import torch.nn.functional as F
from torch import nn


def seeded(build, *arguments, **options):
    with torch.random.fork_rng():
        torch.manual_seed(0)
        return build(*arguments, **options)


class Block(nn.Module):
    def __init__(self, channels):
        super().__init__()
        self.first, self.second = (nn.Conv2d(channels, channels, 3, padding=1) for _ in range(2))

    def forward(self, x):
        return x + self.second(F.relu(self.first(F.relu(x))))


class Residual(nn.Module):
    """IMPALA's layout in small: padded pooling, residual blocks, and a last ReLU in no module."""

    def __init__(self):
        super().__init__()
        self.stem, self.pool = nn.Conv2d(4, 4, 3, 2, 1), nn.MaxPool2d(3, 2, 1)
        self.block, self.head = Block(4), nn.Linear(4 * 11 * 11, 6)

    def features(self, x):
        return F.relu(self.block(self.pool(self.pool(self.stem(x)))))

    def forward(self, x):
        return self.head(self.features(x).flatten(1))


class Small(nn.Module):
    """One convolution and two linear heads, whose outputs `finish` turns into what it returns."""

    def __init__(self, finish=lambda v, a: v + a, activation=None, atoms=1, prepare=lambda x: x):
        super().__init__()
        self.conv, self.activation = nn.Conv2d(4, 4, 8, 8), activation or nn.ReLU()
        self.v, self.a = nn.Linear(400, atoms), nn.Linear(400, 6 * atoms)
        self.finish, self.prepare = finish, prepare

    def heads(self, x):
        features = self.activation(self.conv(self.prepare(x))).flatten(1)
        return self.v(features), self.a(features)

    def forward(self, x):
        return self.finish(*self.heads(x))
