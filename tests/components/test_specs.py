import pytest

from pettk.api import InputError
from pettk.components.specs import parse, resolve


def test_commas_sweep_every_combination():
    pets = parse("pets", "input:laplace epsilon=0.1,1e1 labels=keep,protect")
    assert [(pet.epsilon, pet.labels) for pet in pets] == [
        (0.1, "keep"),
        (0.1, "protect"),
        (10, "keep"),
        (10, "protect"),
    ]


def test_sizes_switches_and_none():
    assert [model.hidden for model in parse("models", "mlp hidden=64x32,8 learning-rate=0.1")] == [(64, 32), (8,)]
    assert [model.depth for model in parse("models", "forest depth=none,3")] == [None, 3]


def test_one_setting_has_one_spec_however_it_is_spelled():
    (pet,) = resolve("pets", ["input:laplace epsilon=2,2.0", type(parse("pets", "input:laplace")[0])(epsilon=2)])
    assert pet.label == "input:laplace epsilon=2"
    assert parse("pets", pet.spec) == parse("pets", pet.label) == [pet]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("", "cannot read"),
        ("forest trees", "not KEY=VALUE"),
        ("forest trees=1.5", "whole number"),
        ("forest trees=1,", "whole number"),
        ("forest trees=1 trees=2", "given twice"),
        ("forest trees=0", "at least 1"),
        ("logistic c=inf", "finite"),
        ("mlp norm=lyer", "did you mean 'layer'"),
        ("mlp hidden=64x0", "at least 1"),
    ],
)
def test_a_bad_spec_is_explained(spec, message):
    with pytest.raises(InputError, match=message):
        parse("models", spec)
