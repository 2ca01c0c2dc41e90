"""scikit-learn's own installed tests, with the drop-in in place of its function."""

import permutant
import pytest
from sklearn.inspection.tests import test_permutation_importance as upstream

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

globals().update({name: test for name, test in vars(upstream).items() if name.startswith("test_")})


@pytest.fixture(autouse=True)
def use_the_drop_in(monkeypatch):
    monkeypatch.setattr(upstream, "permutation_importance", permutant.permutation_importance)
