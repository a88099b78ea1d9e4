"""One measurement of the sweep."""

from dataclasses import dataclass
from math import nan

SIZES = ("200 rows", "usual", "ten times")


def rows_at(size, usual_rows):
    return dict(zip(SIZES, (200, usual_rows, 10 * usual_rows), strict=True))[size]


@dataclass(frozen=True)
class Result:
    feature: str
    step: str
    shape: str
    interface: str
    size: str
    entrants: dict  # each one's seconds and quality

    @property
    def name(self):
        return f"{self.feature}, {self.shape}, {self.interface}, {self.size}"

    @property
    def seconds(self):
        return self.entrants["clearlearn"][0]

    def ratio(self, peer=None):
        """The peer's time over ours. With no name, the fastest peer's."""
        names = [peer] if peer else self.entrants.keys() - {"clearlearn"}
        times = [self.entrants[name][0] for name in names if name in self.entrants]
        return min(times, default=nan) / self.seconds

    def __str__(self):
        peers = (
            f"{name} {self.ratio(name):.2f}x ({quality:.3f})"
            for name, (_, quality) in self.entrants.items()
            if name != "clearlearn"
        )
        ours = f"{self.seconds:9.3g} s ({self.entrants['clearlearn'][1]:.3f})"
        return f"{self.step:8}{self.name:56}{ours}  " + "  ".join(peers)
