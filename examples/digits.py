"""Handwritten digits: what a linear model looks for, and what a kernel adds."""

import matplotlib.pyplot as plt
from sklearn.datasets import load_digits

from clearlearn import SVC, LogisticRegression, Perceptron, cross_validate

X, y = load_digits(return_X_y=True)
linear = LogisticRegression(100, standardize=False)
for model in (Perceptron(), linear, SVC()):
    print(f"{type(model).__name__:20}{cross_validate(model, X, y, cv=5)}")

weights = linear.fit(X, y).coef_
figure, axes = plt.subplots(2, 5, figsize=(9, 4.4), layout="constrained")
for digit, ax in enumerate(axes.flat):
    ax.imshow(weights[digit].reshape(8, 8), cmap="RdBu", clim=[-0.3, 0.3])
    ax.set(title=digit, xticks=[], yticks=[])
figure.suptitle("Ink counts for a digit where it is blue, and against it where it is red")
plt.savefig("digits.png")
