import pytest

from pettk.testing import check
from pettk_example import Brier, Sech, Significant


@pytest.mark.parametrize("component", [Sech, Significant, Brier])
def test_conforms(component):
    check(component)
