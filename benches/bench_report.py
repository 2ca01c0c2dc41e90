"""A report with its page, which should take less than a second on a few thousand rows."""

import permutant
import pytest
import real_data
from checks import halves
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from timing import REMARKS, best_time

BOOSTING = {"n_jobs": 1, "verbose": -1}
CASES = {
    "LightGBM": (LGBMClassifier(**BOOSTING), "wa_churn", "category", "internet_service"),
    "LightGBM regressor": (LGBMRegressor(**BOOSTING), "ames", "category", "Bldg_Type"),
    "deep forest": (RandomForestClassifier(random_state=0), "wa_churn", "codes", "contract"),
    "logistic pipeline": (real_data.one_hot(LogisticRegression()), "wa_churn", "keep", "contract"),
}


@pytest.mark.parametrize("name", CASES)
def test_report_with_its_page(name):
    model, table, text, by = CASES[name]
    X_train, y_train, X, y = halves(*real_data.load(table, text))
    model.fit(X_train, y_train)

    def review():
        result = permutant.report(model, X, y, by=by, random_state=0, n_jobs=1, progress=False)
        return result, result.to_html()

    (result, page), seconds = best_time(review)
    REMARKS.append(f"report and page, {name}, {len(X):,} x {X.shape[1]}: {seconds:.2f} s")
    assert result.columns.engine != "callback"
    assert all(f'id="{part}"' in page for part in ("segments", "shares", "interactions"))
