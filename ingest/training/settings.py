"""What a static model is trained with, and the defaults that follow the size of its corpus."""

import re
from dataclasses import dataclass, field, replace
from functools import partial
from math import inf, sqrt

from ...store.errors import LexstoreError, nearest
from ...store.machine import usable_cores
from ..arguments import real_number, whole_number

CONTEXTS = {
    "ppmi": ("w2", "synf", "synt"),
    "sgns": ("w2", "synf", "synt"),
    "glove": ("w2",),
    "fasttext": ("w2",),
}

GLOVE_WINDOW = 10  # its authors' own. It counts far words less, so it takes a wider one than the others.
NEGATIVES = 15
SMOOTHING = 0.75  # the power on contexts' counts, in PPMI and in drawing negatives
MAX_DIM = 10_000
MAX_WINDOW = 50
LEAST_VALUES = {"dim": 1, "min_count": 1, "epochs": 1, "threads": 1, "window": 1, "seed": 0}
MOST_EPOCHS = 50  # that a default gives
AMPLE_WORDS = 10_000_000  # from here on, a corpus needs no more passes or gentler thinning than word2vec's


def defaults(method: str, words: int) -> dict[str, float]:
    """For a corpus of so many words.

    Thresholds on counts grow with the root of its size: 10 at 25 million words and 100 at 2.5 billion, about as
    in GloVe's demo and its paper. A small corpus is read more often, and words of up to 1,000 uses are not thinned.
    """
    threshold = min(max(round(sqrt(words) / 500), 5), 100)
    shortage = max(AMPLE_WORDS / max(words, 1), 1)  # how many times too small the corpus is
    usual_epochs = 10 if method == "glove" else 5
    epochs = min(round(usual_epochs * sqrt(shortage)), MOST_EPOCHS)
    subsample = min(float(f"{1e-4 * shortage:.1g}"), 0.01)  # rounded to one digit
    return {
        "min_count": threshold,
        "x_max": threshold,
        "epochs": 1 if method == "ppmi" else epochs,
        "subsample": 0 if method == "glove" else subsample,  # GloVe has x_max for that
    }


@dataclass(frozen=True)
class Training:
    """The values that stand here are those of Chersoni et al. (2021)."""

    method: str
    context: str = "w2"  # stands for a window of any size
    dim: int = 300
    min_count: int = 100
    epochs: int = 5
    subsample: float = 1e-4  # words with more than this share of the corpus are thinned; 0 keeps all
    seed: int = 0
    threads: int = field(default_factory=usable_cores)
    window: int = 2
    x_max: float = 100  # the count from which a pair has its full weight in GloVe
    unset: frozenset[str] = frozenset()  # the settings that wait for the size of the corpus

    @property
    def uses_window(self) -> bool:
        return self.context == "w2"

    @property
    def context_name(self) -> str:
        return f"w{self.window}" if self.uses_window else self.context

    def sized(self, words: int) -> "Training":
        """These settings, with the defaults for a corpus of so many words in place of those that are `unset`."""
        chosen = {name: value for name, value in defaults(self.method, words).items() if name in self.unset}
        return replace(self, **chosen, unset=frozenset())

    def __post_init__(self) -> None:
        if self.method not in CONTEXTS:
            raise LexstoreError(f"there is no method {self.method!r}. {nearest(self.method, CONTEXTS)}")
        if self.context not in (known := CONTEXTS[self.method]):
            window = re.fullmatch(r"w(\d+)", self.context)  # as a model's name has it
            remedy = f"--window {window[1]}" if window else " or ".join(known)
            raise LexstoreError(f"{self.method} has no context {self.context!r}. Use {remedy}.")
        keep = partial(object.__setattr__, self)  # the class is frozen
        for name, least in LEAST_VALUES.items():
            keep(name, whole_number("--" + name.replace("_", "-"), getattr(self, name), least))
        keep("subsample", real_number("--subsample", self.subsample))
        keep("x_max", real_number("--x-max", self.x_max))
        if self.dim > MAX_DIM:
            raise LexstoreError(f"--dim {self.dim:,} is over the limit of {MAX_DIM:,}. The usual one is 300.")
        if not 0 <= self.subsample < 1:
            raise LexstoreError(f"--subsample is a share of the corpus such as 1e-4, or 0, not {self.subsample}.")
        if self.window > MAX_WINDOW:
            raise LexstoreError(f"--window {self.window:,} is over the limit of {MAX_WINDOW}. Usual ones are 2 to 10.")
        if not 0 < self.x_max < inf:
            raise LexstoreError(f"--x-max is a count above 0, such as 10, not {self.x_max}.")
        if self.method == "ppmi" and self.epochs != 1 and "epochs" not in self.unset:
            raise LexstoreError("ppmi counts the corpus once and has no epochs. Leave out --epochs.")
