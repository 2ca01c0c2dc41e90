"""Ranks the features of the diabetes data, and times the same job in scikit-learn."""

import time

import permutant
from sklearn import inspection
from sklearn.datasets import load_diabetes
from sklearn.ensemble import RandomForestRegressor
from sklearn.model_selection import train_test_split

X, y = load_diabetes(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
model = RandomForestRegressor(300, min_samples_leaf=3, random_state=0).fit(X_train, y_train)

print(permutant.importance(model, X_test, y_test, random_state=0), end="\n\n")

results, seconds = [], []
for library in (inspection, permutant):
    started = time.perf_counter()
    results.append(
        library.permutation_importance(model, X_test, y_test, n_repeats=30, random_state=0)
    )
    seconds.append(time.perf_counter() - started)

gap = abs(results[0].importances - results[1].importances).max()
print(f"permutation_importance with 30 repeats (the numbers differ by {gap:.0e} at most):")
print(f"  scikit-learn {seconds[0]:.3f} s")
print(f"  permutant    {seconds[1]:.3f} s, {seconds[0] / seconds[1]:.0f} times as fast")
