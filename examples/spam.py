"""A spam filter that names its words.

    python spam.py [FILE]

FILE has a label and a message on each line, as the SMS Spam Collection does. Without it, messages
are made up.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import polars as pl

from clearlearn import NaiveBayes, cross_validate, plot, read_table

OWN_WORDS = {"ham": "home lunch later sorry love", "spam": "free prize claim win urgent"}
SHARED_WORDS = "you to call now the a today your for is"


def made_up(count):
    random = np.random.default_rng(0)
    labels = random.choice(["ham", "spam"], count, p=[0.8, 0.2])
    pools = [f"{OWN_WORDS[label]} {SHARED_WORDS}".split() for label in labels]
    return pl.DataFrame([labels, [" ".join(random.choice(pool, 8)) for pool in pools]])


table = read_table(sys.argv[1], header=False) if len(sys.argv) > 1 else made_up(1000)
table.columns = ["label", "message"]
X, y = table.select("message"), table["label"]

model = NaiveBayes().fit(X, y)
print(cross_validate(model, X, y), model.explain().words(10), sep="\n\n", end="\n\n")
print(model.explain(pl.DataFrame({"message": ["Call now to claim your free lunch"]})))

plot.class_profiles(model, most=12)
plt.savefig("spam.png")
