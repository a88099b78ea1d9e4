"""A deeper tree always fits its own rows better. On new rows, it soon does worse."""

import matplotlib.pyplot as plt
from sklearn.datasets import make_moons

from clearlearn import DecisionTreeClassifier, plot

X, y = make_moons(400, noise=0.35, random_state=0)
curve = DecisionTreeClassifier().depth_curve(X, y)
print(curve)

_, (errors, full, pruned) = plt.subplots(1, 3, figsize=(14, 4), layout="constrained")
errors.plot(curve.depths, curve.training_error, "o-", label="training rows")
errors.plot(curve.depths, curve.validation_error, "o-", label="held-out rows")
errors.set(xlabel="depth", ylabel="error rate")
errors.legend()
for ax, prune in ((full, None), (pruned, "cv")):
    tree = DecisionTreeClassifier(prune=prune).fit(X, y)
    plot.decision_boundary(tree, X, y, ax=ax).set_title(f"{tree.get_n_leaves()} leaves")
plt.savefig("overfitting.png")
