"""Simulated studies: rows in groups, their vectors, and ratings that follow from those or do not."""

from dataclasses import dataclass

import numpy as np

from lexstore.analysis.sampling import folds

LAYOUTS = ("independent", "grouped", "skewed")
SIGNALS = {"none": 0.0, "strong": 0.6}  # the share of a rating's variance that the vectors could explain
PLANS = {"10 folds": 10, "loo": "loo", "one split": 0.2}
WITHIN_GROUPS = 0.5  # the share of variance, of vectors and of noise, that a group's rows have in common
CAUSES = 6


@dataclass(frozen=True)
class Design:
    layout: str
    signal: str
    rows: int = 200
    dim: int = 40
    features: int = 8

    def groups(self) -> np.ndarray:
        """Each row alone, or fives, or sizes that follow Zipf's law: of 200 rows, the largest group has a seventh."""
        if self.layout == "skewed":
            weights = np.arange(1, self.rows * 0.3) ** -0.8
            return np.searchsorted(np.cumsum(weights) / weights.sum(), (np.arange(self.rows) + 0.5) / self.rows)
        return np.arange(self.rows) // (5 if self.layout == "grouped" else 1)

    def noise(self, rng: np.random.Generator, columns: int) -> np.ndarray:
        """(rows, columns) of variance 1, alike within groups."""
        groups = self.groups()
        shared, own = rng.standard_normal((2, self.rows, columns))
        return np.sqrt(WITHIN_GROUPS) * shared[groups] + np.sqrt(1 - WITHIN_GROUPS) * own

    def vectors(self, rng: np.random.Generator, causes: np.ndarray) -> np.ndarray:
        """(rows, dim): a fixed mixture of the causes, under noise."""
        mixture = np.random.default_rng(1).standard_normal((CAUSES, self.dim)) / np.sqrt(CAUSES)
        return (causes @ mixture + self.noise(rng, self.dim)).astype(np.float32)

    def ratings(self, rng: np.random.Generator, causes: np.ndarray) -> np.ndarray:
        """(rows, features), each with a mean of its own."""
        weights = np.random.default_rng(2).standard_normal((CAUSES, self.features))
        share = SIGNALS[self.signal]
        explained = causes @ (weights / np.linalg.norm(weights, axis=0))
        means = np.linspace(2, 4, self.features)
        return means + np.sqrt(share) * explained + np.sqrt(1 - share) * self.noise(rng, self.features)

    def draw(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A sample's vectors, another space's that are just as good, and the ratings."""
        causes = self.noise(rng, CAUSES)
        return self.vectors(rng, causes), self.vectors(rng, causes), self.ratings(rng, causes)

    def folds(self, rng: np.random.Generator, plan: str, classes: np.ndarray | None = None) -> np.ndarray:
        return folds.draw(PLANS[plan], self.groups(), classes, int(rng.integers(2**31)))
