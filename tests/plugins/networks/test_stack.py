"""The hand-written derivatives, optimiser and clipping, against autograd, torch's Adam and Opacus."""

import numpy as np
import pytest
import torch
from torch import nn

from pettk_plugins.networks.models import MLP, Deep, Funnel
from pettk_plugins.networks.opacus_import import import_opacus
from pettk_plugins.networks.stack import Descent, Stack

WIDTHS = (7, 4, 6)
BATCH = 12


def make_stack(model, classes, widths=WIDTHS):
    torch.manual_seed(0)
    stack = Stack(model.architecture(classes), widths, [np.random.default_rng(run) for run in range(len(widths))])
    for layer in stack.norms:
        layer.gain.value.uniform_(0.5, 1.5)
    for layer in (*stack.dense, *stack.norms):
        layer.bias.value.normal_(std=0.3)
    return stack


def make_batch(stack, classes):
    inputs = torch.randn(len(stack.widths), BATCH, max(stack.widths)).mT
    for own, width in zip(inputs, stack.widths, strict=True):
        own[width:] = 0
    labels = torch.randint(classes, (len(inputs), 1, BATCH))
    return inputs, labels.float() if classes == 2 else labels, torch.full(labels.shape, 1 / BATCH)


def own_parameters(stack, run, part):
    """One run's values or gradients, in the order and the shapes of its torch module."""
    found = []
    for depth, dense in enumerate(stack.dense):
        weights = getattr(dense.weights, part)[run]
        found += [weights if depth else weights[:, : stack.widths[run]], getattr(dense.bias, part)[run, :, 0]]
        for norm in stack.norms[depth : depth + 1]:
            found += [getattr(block, part)[run, :, 0] for block in (norm.gain, norm.bias)]
    return found


def twin(model, classes, stack, run):
    module = model.module(stack.widths[run], classes)
    for parameter, value in zip(module.parameters(), own_parameters(stack, run, "value"), strict=True):
        parameter.data.copy_(value)
    return module


def mean_loss(module, inputs, labels):
    logits = module(inputs.T)
    if logits.shape[1] == 1:
        return nn.functional.binary_cross_entropy_with_logits(logits[:, 0], labels[0])
    return nn.functional.cross_entropy(logits, labels[0])


def assert_close(ours, theirs):
    torch.testing.assert_close(list(ours), list(theirs), rtol=1e-3, atol=2e-5)


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("norm", ["none", "batch", "layer"])
def test_gradients_equal_autograds(norm, classes):
    model = MLP(hidden=(9, 5), norm=norm, dropout=0.25)
    stack = make_stack(model, classes)
    inputs, labels, shares = make_batch(stack, classes)
    for dropout, units in zip(stack.dropouts, model.hidden, strict=True):
        dropout.mask = (torch.rand(len(WIDTHS), units, BATCH) > 0.25) / 0.75
    stack.differentiate(inputs, labels, shares)
    for run, width in enumerate(WIDTHS):
        module = twin(model, classes, stack, run)
        theirs = [layer for layer in module if isinstance(layer, nn.Dropout)]
        for layer, ours in zip(theirs, stack.dropouts, strict=True):
            layer.forward = ours.mask[run].T.mul
        mean_loss(module, inputs[run, :width], labels[run]).backward()
        assert_close(own_parameters(stack, run, "gradient"), [parameter.grad for parameter in module.parameters()])


def test_a_regressions_gradients_equal_autograds():
    model = MLP(hidden=(9, 5))
    stack = Stack(model.architecture(1, regression=True), WIDTHS, np.random.default_rng(0).spawn(3))
    stack.dense[-1].weights.value.normal_()
    inputs, _, shares = make_batch(stack, 2)
    truth = torch.randn(shares.shape)
    stack.differentiate(inputs, truth, shares)
    for run, width in enumerate(WIDTHS):
        module = twin(model, 1, stack, run)
        (nn.functional.mse_loss(module(inputs[run, :width].T).T, truth[run]) / 2).backward()
        assert_close(own_parameters(stack, run, "gradient"), [parameter.grad for parameter in module.parameters()])


@pytest.mark.parametrize("norm", ["none", "batch", "layer"])
def test_training_follows_torchs_adam_with_each_runs_own_rate_and_penalty(norm):
    model, rates, penalties = MLP(hidden=(9, 5), norm=norm), (0.001, 0.01, 0.03), (0.0, 0.1, 0.001)
    stack = make_stack(model, 3)
    for dense in stack.dense:
        dense.bias.value.zero_()  # Under BatchNorm, the bias of a unit that is always on has only rounding to follow.
    modules = [twin(model, 3, stack, run) for run in range(3)]
    batches = [make_batch(stack, 3) for _ in range(6)]
    adam = Descent(stack, rates, penalties)
    for batch in batches:
        stack.differentiate(*batch)
        adam.step()
    for run, (module, width) in enumerate(zip(modules, WIDTHS, strict=True)):
        theirs = torch.optim.Adam(module.parameters(), lr=rates[run])
        for inputs, labels, _ in batches:
            theirs.zero_grad()
            squares = sum(layer.weight.square().sum() for layer in module if isinstance(layer, nn.Linear))
            (mean_loss(module, inputs[run, :width], labels[run]) + penalties[run] * squares).backward()
            theirs.step()
        rows = torch.randn(20, width)
        assert_close([torch.from_numpy(stack.network(run)(rows.numpy()))], [module.eval()(rows).detach()])


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize("norm", ["none", "layer"])
def test_clipped_gradients_equal_opacuss(norm, classes):
    opacus = import_opacus()
    model, clips = MLP(hidden=(9, 5), norm=norm), (0.1, 1.5, 100.0)
    stack = make_stack(model, classes)
    inputs, labels, shares = make_batch(stack, classes)
    shares[..., 9:] = 0  # A Poisson batch of 9 rows, where 12 were expected.
    stack.differentiate(inputs, labels, shares, torch.tensor(clips)[:, None, None])
    for run, width in enumerate(WIDTHS):
        module = opacus.GradSampleModule(twin(model, classes, stack, run))
        optimizer = opacus.optimizers.DPOptimizer(
            torch.optim.SGD(module.parameters(), lr=0),
            noise_multiplier=0,
            max_grad_norm=clips[run],
            expected_batch_size=BATCH,
        )
        mean_loss(module, inputs[run, :width, :9], labels[run, :, :9]).backward()
        optimizer.step()
        assert_close(own_parameters(stack, run, "gradient"), [parameter.grad for parameter in module.parameters()])


def test_the_presets_are_razis_architectures():
    def layers(model):
        return [getattr(layer, "out_features", type(layer).__name__) for layer in model.module(8, 2)]

    assert layers(Funnel()) == [5, "ReLU", 1]
    block = ["ReLU", "BatchNorm1d", "Dropout"]
    assert layers(Deep()) == [64, *block, 32, *block, 16, *block[:2], 1]
