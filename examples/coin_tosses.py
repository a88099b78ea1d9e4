"""Maximum likelihood for a coin: the same estimate, known better from more tosses."""

import matplotlib.pyplot as plt

from clearlearn import plot
from clearlearn.probability import Bernoulli

_, axes = plt.subplots(1, 3, figsize=(13, 3.5), layout="constrained")
for ax, (heads, tosses) in zip(axes, [(3, 5), (60, 100), (0, 5)], strict=True):
    coin = Bernoulli.from_counts(heads, tosses)
    print(f"{heads} heads in {tosses} tosses: {coin}\n")
    plot.likelihood_curve(coin, ax=ax).set_title(f"{heads} heads in {tosses} tosses")
plt.savefig("coin_tosses.png")
