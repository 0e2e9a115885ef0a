"""Two coordinates for each of (rows, dim) vectors."""

import numpy as np

from ...query.scaling import unit_rows
from ...store.errors import LexstoreError
from ..solvers.parallel import blocks

TSNE_DIM = 50
PERPLEXITY = 30


def principal_components(x: np.ndarray, count: int = 2) -> np.ndarray:
    """(rows, count). Each points the way of its largest loading, and one that the rows do not span is 0."""
    from scipy.linalg import eigh

    x = x - x[0]  # so that equal rows give exactly 0
    x -= x.mean(0)
    is_wide = len(x) < x.shape[1]
    factor = x.T if is_wide else x
    squares = sum((factor[block].T @ factor[block]).astype(np.float64) for block in blocks(*factor.shape))
    size = factor.shape[1]
    axes = eigh(squares, subset_by_index=(max(size - count, 0), size - 1))[1][:, ::-1].T.astype(x.dtype)
    if is_wide:
        axes = unit_rows(axes @ x)[: len(x) - 1]
    axes *= np.sign(axes[np.arange(len(axes)), np.abs(axes).argmax(1)])[:, None]
    return np.pad(x @ axes.T, ((0, 0), (0, count - len(axes)))).astype(np.float64)


def turned_like(points: np.ndarray, earlier: np.ndarray) -> np.ndarray:
    """`points`, with each coordinate's sign such that it runs the same way as in `earlier`."""
    return points * np.where(np.vecdot(points.T, earlier.T) < 0, -1, 1)


def tsne(x: np.ndarray, seed: int) -> np.ndarray:
    """On the leading principal components of the unit vectors, so that nearness is by cosine."""
    from sklearn.manifold import TSNE

    reduced = principal_components(unit_rows(x), TSNE_DIM)
    if not reduced.any():
        return reduced[:, :2]
    layout = TSNE(perplexity=min(PERPLEXITY, (len(x) - 1) / 3), random_state=seed)
    return layout.fit_transform(reduced).astype(np.float64)


def along_axis(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Each row's projection on the line from `low`, at -1, to `high`, at 1; then the first component of the rest."""
    half = (high - low) / 2
    if not half.any():
        raise LexstoreError("the two ends of --axis have the same vector, so there is no line between them.")
    score = (x - (low + half)) @ half / (half @ half)
    return np.column_stack([score, principal_components(x - np.outer(score, half), 1)])
