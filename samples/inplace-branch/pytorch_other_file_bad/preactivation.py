from torch import nn


class PreActivated(nn.Module):
    def __init__(self, width, activation=nn.LeakyReLU, inplace=True):
        super().__init__()
        self.activation = activation(inplace=inplace)
        self.linear = nn.Linear(width, width)

    def forward(self, x):
        return self.linear(self.activation(x))
