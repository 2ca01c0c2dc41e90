"""A driver, its useless twin, a weak signal and noise: what each method makes of them."""

import numpy as np
import permutant
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split


def show(title, X, y, max_features):
    X_train, X, y_train, y = train_test_split(X, y, test_size=0.5, random_state=0)
    model = RandomForestRegressor(
        300, min_samples_leaf=5, max_features=max_features, random_state=0
    )
    model.fit(X_train, y_train)
    shares = permutant.off_support(X, random_state=0)
    print(
        f"=== {title} ===",
        permutant.importance(model, X, y, random_state=0),
        "Shuffled rows off the support: "
        + ", ".join(f"{name} {share:.0%}" for name, share in shares.items()),
        permutant.importance(model, X, y, features="clusters", random_state=0),
        permutant.conditional_importance(model, X, y, random_state=0),
        sep="\n\n",
        end="\n\n",
    )


driver, jitter, weak, noise, error = np.random.default_rng(0).normal(size=(5, 4000))
X = np.column_stack([driver, driver + 0.2 * jitter, weak, noise])
show("Four sensors", X, 2 * driver + 0.5 * weak + error, 2)

rng = np.random.default_rng(1)
causes = rng.normal(size=(4000, 3))
X = np.hstack([causes[:, [at]] + 0.3 * rng.normal(size=(4000, 4)) for at in range(3)])
show(
    "Twelve sensors, four for each of three causes",
    X,
    causes @ [2, 0.7, 0] + rng.normal(size=4000),
    4,
)
