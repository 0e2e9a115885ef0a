"""What a static model is trained with. The defaults are those of Chersoni et al. (2021)."""

from dataclasses import dataclass, field

from ...store.errors import LexstoreError, nearest
from ...store.machine import usable_cores

CONTEXTS = {
    "ppmi": ("w2", "synf", "synt"),
    "sgns": ("w2", "synf", "synt"),
    "glove": ("w2",),
    "fasttext": ("w2",),
}
EPOCHS = {"ppmi": 1, "sgns": 5, "glove": 25, "fasttext": 5}  # each tool's own default

WINDOW = 2
NEGATIVES = 15
SMOOTHING = 0.75  # the power on contexts' counts, in PPMI and in drawing negatives
MAX_DIM = 10_000


@dataclass(frozen=True)
class Training:
    method: str
    context: str = "w2"
    dim: int = 300
    min_count: int = 100
    epochs: int = 5
    subsample: float = 1e-4  # words with more than this share of the corpus are thinned; 0 keeps all
    seed: int = 0
    threads: int = field(default_factory=usable_cores)

    def __post_init__(self) -> None:
        if self.method not in CONTEXTS:
            raise LexstoreError(f"there is no method {self.method!r}. {nearest(self.method, CONTEXTS)}")
        if self.context not in (known := CONTEXTS[self.method]):
            raise LexstoreError(f"{self.method} has no context {self.context!r}. Use {' or '.join(known)}.")
        for name, least in ("dim", 1), ("min_count", 1), ("epochs", 1), ("threads", 1), ("seed", 0):
            if (value := getattr(self, name)) < least:
                raise LexstoreError(f"--{name.replace('_', '-')} must be {least} or more, not {value}.")
        if self.dim > MAX_DIM:
            raise LexstoreError(f"--dim {self.dim:,} is over the limit of {MAX_DIM:,}. The usual one is 300.")
        if not 0 <= self.subsample < 1:
            raise LexstoreError(f"--subsample is a share of the corpus such as 1e-4, or 0, not {self.subsample}.")
        if self.method == "ppmi" and self.epochs != 1:
            raise LexstoreError("ppmi counts the corpus once and has no epochs. Leave out --epochs.")
