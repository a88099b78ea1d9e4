"""The cocktail party: two microphones each hear both voices, and ICA parts them.

    python two_voices.py [FIRST.wav SECOND.wav]

Without files, two warbling tones stand in for the voices.
"""

import sys

import matplotlib.pyplot as plt
import numpy as np
import soundfile

from clearlearn import FastICA

if len(sys.argv) > 2:
    voices = [soundfile.read(path, always_2d=True)[0][:, 0] for path in sys.argv[1:3]]
else:
    time = np.arange(32_000) / 16_000
    voices = [np.sin(f * time) * np.sin(g * time) ** 4 for f, g in ((900, 4), (1500, 7))]
voices = np.column_stack([voice[: min(map(len, voices))] for voice in voices])

heard = voices @ [[0.6, 0.45], [0.4, 0.55]]
parted = FastICA().fit_transform(heard)
likeness = np.abs(np.corrcoef(voices.T, parted.T)[:2, 2:]).max(axis=1)
print(f"Each voice's correlation with its recovered copy: {likeness.round(4)}")

_, axes = plt.subplots(3, 2, figsize=(11, 5), sharex=True, layout="constrained")
stages = {"voice": voices, "microphone": heard, "recovered source": parted}
for row, (name, signals) in zip(axes, stages.items(), strict=True):
    for k, ax in enumerate(row):
        ax.plot(signals[:, k], linewidth=0.4)
        ax.set(title=f"{name} {k + 1}", yticks=[])
plt.savefig("two_voices.png")
