"""What a static model is trained with, and the defaults that follow the size of its corpus."""

from dataclasses import dataclass, field, replace
from math import inf, sqrt

from ...store.errors import LexstoreError, nearest
from ...store.machine import usable_cores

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
MOST_EPOCHS = 50  # that a default gives
AMPLE_WORDS = 10_000_000  # from here on, a corpus needs no more passes or gentler thinning than word2vec's


def defaults(method: str, words: int) -> dict[str, float]:
    """For a corpus of so many words.

    Thresholds on counts grow with the root of its size: 10 at 25 million words and 100 at 2.5 billion, about as
    in GloVe's demo and its paper. A small corpus is read more often, and words of up to 1,000 uses are not thinned.
    """
    threshold = min(max(round(sqrt(words) / 500), 5), 100)
    shortage = max(AMPLE_WORDS / max(words, 1), 1)
    epochs = min(round((10 if method == "glove" else 5) * sqrt(shortage)), MOST_EPOCHS)
    return {
        "min_count": threshold,
        "x_max": threshold,
        "epochs": 1 if method == "ppmi" else epochs,
        "subsample": 0 if method == "glove" else min(float(f"{1e-4 * shortage:.1g}"), 0.01),  # GloVe has x_max for that
    }


@dataclass(frozen=True)
class Training:
    """The values that stand here are those of Chersoni et al. (2021). `sized` replaces those that are `unset`."""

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
    unset: frozenset[str] = frozenset()

    @property
    def context_name(self) -> str:
        return f"w{self.window}" if self.context == "w2" else self.context

    def sized(self, words: int) -> "Training":
        chosen = {name: value for name, value in defaults(self.method, words).items() if name in self.unset}
        return replace(self, **chosen, unset=frozenset())

    def __post_init__(self) -> None:
        if self.method not in CONTEXTS:
            raise LexstoreError(f"there is no method {self.method!r}. {nearest(self.method, CONTEXTS)}")
        if self.context not in (known := CONTEXTS[self.method]):
            raise LexstoreError(f"{self.method} has no context {self.context!r}. Use {' or '.join(known)}.")
        for name, least in ("dim", 1), ("min_count", 1), ("epochs", 1), ("threads", 1), ("window", 1), ("seed", 0):
            if (value := getattr(self, name)) < least:
                raise LexstoreError(f"--{name.replace('_', '-')} must be {least} or more, not {value}.")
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
