"""House prices by gradient descent: the line, the falling cost, and the path down the bowl."""

import matplotlib.pyplot as plt
import numpy as np
import polars as pl

from clearlearn import LinearRegression, plot

random = np.random.default_rng(0)
area = random.uniform(40, 220, 60).round()
houses = pl.DataFrame({"area (m²)": area})
price = pl.Series("price (thousands)", 50 + 2.4 * area + random.normal(0, 35, 60))

model = LinearRegression(solver="gd", learning_rate=0.2).fit(houses, price)
print(model.explain(), f"\n\nThat took {model.n_iter_} steps. The normal equation takes none:\n")
print(LinearRegression().fit(houses, price).summary())

_, (line, cost, bowl) = plt.subplots(1, 3, figsize=(14, 4), layout="constrained")
plot.fitted_line(model, houses, price, ax=line)
plot.cost_curve(model, ax=cost)
plot.cost_contours(model, houses, price, ax=bowl)
plt.savefig("house_prices.png")
