"""Quinlan's fourteen Saturdays, by ID3: the gain of each column, and the tree that follows."""

import matplotlib.pyplot as plt
import polars as pl

from clearlearn import DecisionTreeClassifier, plot

DAYS = """
sunny hot high calm no, sunny hot high windy no, overcast hot high calm yes,
rain mild high calm yes, rain cool normal calm yes, rain cool normal windy no,
overcast cool normal windy yes, sunny mild high calm no, sunny cool normal calm yes,
rain mild normal calm yes, sunny mild normal windy yes, overcast mild high windy yes,
overcast hot normal calm yes, rain mild high windy no
"""
names = ["outlook", "temperature", "humidity", "wind", "play"]
days = pl.DataFrame([day.split() for day in DAYS.split(",")], names, orient="row")
X, y = days.drop("play"), days["play"]

tree = DecisionTreeClassifier(criterion="entropy", splits="multiway").fit(X, y)
print(tree.explain(X, y, node=0), tree.rules(), sep="\n\n")

plot.tree(tree)
plt.savefig("play_tennis.png")
