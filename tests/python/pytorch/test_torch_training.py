"""Training through `torch.compile` against eager PyTorch, with no fallback."""

import copy

import pytest
import torch
import torch.nn.functional as F
from torch import nn
from torch.testing import assert_close


def strictly(function, **options):
    return torch.compile(function, backend="taut", fullgraph=True, options={"fallback": False}, **options)


def mlp():
    layers = nn.Linear(20, 32), nn.ReLU(), nn.Dropout(0.25), nn.Linear(32, 16), nn.Tanh(), nn.Linear(16, 5)
    return nn.Sequential(*layers), lambda batch: torch.randn(batch, 20)


def cnn():
    first = nn.Conv2d(3, 8, 3, padding=1, bias=False), nn.BatchNorm2d(8), nn.ReLU(), nn.MaxPool2d(2)
    second = nn.Conv2d(8, 6, 3, stride=2, padding=1, groups=2), nn.SiLU(), nn.AvgPool2d(2), nn.Dropout2d(0.1)
    return nn.Sequential(*first, *second, nn.Flatten(), nn.Linear(24, 5)), lambda batch: torch.randn(batch, 3, 16, 16)


class Transformer(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.places = nn.Embedding(30, 16, padding_idx=0), nn.Parameter(torch.randn(6, 16))
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(16, 2, 32, dropout, "gelu", batch_first=True) for dropout in (0.0, 0.1)
        )
        self.head = nn.Linear(16, 5)

    def forward(self, tokens):
        x = self.words(tokens) + self.places
        mask = torch.full((6, 6), -torch.inf).triu(1)
        for layer in self.layers:
            x = layer(x, mask, is_causal=True)
        return self.head(x.mean(1))


def transformer():
    return Transformer(), lambda batch: torch.randint(30, (batch, 6))


def train(model, forward, make_input, batches):
    """The loss, the gradients and the model's state at each step."""
    torch.manual_seed(1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.05, momentum=0.9)
    steps = []
    for batch in batches:
        optimizer.zero_grad()
        loss = forward(model, make_input(batch), torch.randint(5, (batch,)))
        loss.backward()
        optimizer.step()
        gradients = {name: parameter.grad.clone() for name, parameter in model.named_parameters()}
        steps.append((loss.detach(), gradients, copy.deepcopy(model.state_dict())))
    return steps


def loss_of(model, x, labels):
    return F.cross_entropy(model(x), labels)


@pytest.mark.parametrize("make", [mlp, cnn, transformer])
def test_twenty_steps_are_those_of_eager_pytorch_and_other_batch_sizes_compile_once(make, builds):
    model, make_input = make()
    batches = [8] * 16 + [5, 12, 3, 8]
    expected = train(copy.deepcopy(model), loss_of, make_input, batches)
    assert_close(train(model, strictly(loss_of), make_input, batches), expected, rtol=1e-4, atol=1e-5)
    assert len(builds) == 4  # Forward and backward, for the first size and then for any.


def test_dropout_draws_from_pytorchs_generator():
    def function(x):
        return F.dropout(x.exp(), 0.5) + torch.rand(1), F.dropout(x.t(), 0.2), F.dropout(x, 1.0)

    compiled, x = strictly(function), torch.randn(30, 20)
    results = []
    for run in compiled, function:
        torch.manual_seed(3)
        results.append([run(x), run(x), torch.rand(3)])
    assert_close(*results)


def test_a_checkpoint_draws_its_mask_again():
    model, x = nn.Sequential(nn.Linear(4, 9), nn.Dropout(0.5), nn.Tanh()), torch.randn(3, 4)

    def loss(x):
        return torch.utils.checkpoint.checkpoint(model, x, use_reentrant=False).sum()

    gradients = []
    for run in strictly(loss), loss:
        torch.manual_seed(3)
        gradients.append(torch.autograd.grad(run(x), [*model.parameters()]))
    assert_close(*gradients)


@pytest.mark.parametrize(
    ("layer", "shape"),
    [
        (lambda: nn.ConvTranspose2d(4, 6, 3, stride=2, padding=1, output_padding=1, groups=2), (2, 4, 5, 4)),
        (lambda: nn.Conv1d(4, 4, 3, stride=3, dilation=2, groups=4), (2, 4, 13)),
        (lambda: nn.Sequential(nn.GroupNorm(2, 4), nn.Upsample(scale_factor=2), nn.AdaptiveAvgPool2d(3)), (2, 4, 4, 5)),
    ],
    ids=["transposed", "depthwise", "resampling"],
)
def test_gradients_of_layers(layer, shape):
    model, x = layer(), torch.randn(shape, requires_grad=True)
    gradients = [torch.autograd.grad(f(x).sin().sum(), [x, *model.parameters()]) for f in (strictly(model), model)]
    assert_close(*gradients, rtol=1e-4, atol=1e-5)
