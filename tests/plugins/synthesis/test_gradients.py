"""ACTGAN's losses and its Adam, against the losses as they are defined and torch's own optimiser."""

from copy import deepcopy

import numpy as np
import pytest
import torch
from torch.nn.functional import one_hot, softplus

from pettk.api import Column, Table
from pettk_plugins.synthesis import moments as moments_module
from pettk_plugins.synthesis.actgan_network import ConditionalGAN
from pettk_plugins.synthesis.layout import Layout
from pettk_plugins.synthesis.person_weights import PersonWeights
from pettk_plugins.synthesis.tensors import Descent, RandomTensors


def gradient(loss, network):
    return torch.cat([part.ravel() for part in torch.autograd.grad(loss, [*network.parameters()], retain_graph=True)])


def assert_gradient(found, loss, network):
    wanted = gradient(loss, network)
    assert wanted.abs().max() > 0.01
    torch.testing.assert_close(found, wanted, rtol=0, atol=1e-4 * float(wanted.abs().max()))


@pytest.fixture
def gan():
    """On a plain number, a number with missing cells, and a category."""
    rng = np.random.default_rng(0)
    first = rng.normal(size=300)
    second = np.where(first + rng.normal(size=300) > 1, np.nan, first**2 + rng.normal(size=300))
    columns = (
        Column(name="a", kind="numeric"),
        Column(name="b", kind="numeric"),
        Column(name="c", kind="categorical", categories=("x", "y", "z")),
    )
    values, labels = np.column_stack([first, second, np.digitize(first, [-0.5, 0.5])]), (first > 0.2).astype(int)
    table = Table(columns=columns, values=values, labels=labels, classes=("no", "yes"), target="y").narrowed()
    weighting = PersonWeights.of(table, 1.0, rng)
    made = ConditionalGAN(Layout.fit(table, weighting, rng), labels, weighting, rng, anyway=True)
    made._network[-1].bias.data[-1] = -10  # This logit is clamped.
    return made


def generated(gan, network, condition):
    outputs = network(torch.cat([gan._source.normal(len(condition), 32), condition], dim=1))
    shares = torch.tensor(np.concatenate(gan._layout.shares)).float()
    return outputs[:, :2], (3 * outputs[:, 2:] + shares.log()).clamp(-20, 20)


def log_softmax(logits):
    return torch.cat([part.log_softmax(dim=1) for part in logits.split([2, 3], dim=1)], dim=1)


def gated(numbers, categories):
    return torch.stack([numbers[:, 0], numbers[:, 1] * categories[:, 1]], dim=1)


@pytest.mark.parametrize("most", [256, 7])
def test_the_gradient_of_the_moments_loss(gan, most, monkeypatch):
    monkeypatch.setattr(moments_module, "_MOST_STATISTICS", most)
    moments, rows, network = gan._moments(), torch.arange(64), deepcopy(gan._network)
    state = gan._source._generator.get_state()
    found = gradient(gan._mismatch(moments, rows), gan._network)
    gan._source._generator.set_state(state)

    condition = one_hot(gan._labels[rows], 7).float()
    numbers, logits = generated(gan, network, condition)
    chances = log_softmax(logits).exp()
    sizes = numbers.abs() - (2 / np.pi) ** 0.5
    made = torch.cat([gated(sizes, chances), gated(numbers, chances), chances, condition[:, :2]], dim=1)
    standard = (made[:, moments._chosen] - moments._centre.T) / moments._scale.T
    products = standard[:, :, None] * standard[:, None]
    errors = (products.mean(dim=0) - moments._products).square() - products.var(dim=0) / len(rows)
    mean_errors = standard.mean(dim=0).square() - standard.var(dim=0) / len(rows)
    loss = ((errors * moments._apart).sum() / 2 + 4 * mean_errors.sum()) / standard.shape[1] ** 0.5
    assert_gradient(found, 100 * loss, network)


def test_the_gradients_of_the_adversarial_losses(gan, monkeypatch):
    source, rows, network = gan._source, torch.arange(128), deepcopy(gan._network)
    critic = source.network([14, 8, 8, 1])
    critic[-1].weight.data *= 30
    gan._critic, lowered = critic, []
    monkeypatch.setattr(gan._critic_descent, "lower", lambda loss, progress: lowered.append(loss))
    state = source._generator.get_state()
    found = gradient(gan._contest(rows, 0, active_learning=False), gan._network)
    source._generator.set_state(state)

    categories = torch.cat([one_hot(codes.long()) for codes in gan._codes[rows].T], dim=1).float()
    asked = gan._some_of(categories.T).T
    condition = torch.cat([one_hot(gan._labels[rows]), asked], dim=1)
    numbers, logits = generated(gan, network, condition)
    drawn = log_softmax(2 * (logits + source.gumbel(128, 5))).exp()
    on_real, on_fake = (
        critic(torch.cat([torch.cat(parts, dim=1) + gan._blur * source.normal(128, 7), condition], dim=1))
        for parts in ([gan._numbers[rows], categories], [gated(numbers, drawn), drawn])
    )
    torch.testing.assert_close(lowered, [(softplus(-on_real) + softplus(on_fake)).mean()])
    loss = softplus(-on_fake).mean() - (asked * log_softmax(logits)).sum() / 128
    assert_gradient(found, loss, network)


def test_descent_is_adam_at_a_falling_rate():
    source = RandomTensors(np.random.default_rng(0))
    network, inputs = source.network([3, 5, 2]), source.normal(20, 3)
    twin = deepcopy(network)
    descent, adam = Descent(network, 0.05, (0.7, 0.99)), torch.optim.Adam(twin.parameters(), betas=(0.7, 0.99))
    for step in range(10):
        descent.lower(network(inputs).square().mean(), step / 10)
        adam.zero_grad()
        twin(inputs).square().mean().backward()
        adam.param_groups[0]["lr"] = 0.05 * min(1, 2 - step / 5)
        adam.step()
    torch.testing.assert_close(network.state_dict(), twin.state_dict())
