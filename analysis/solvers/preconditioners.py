"""Approximate inverse Hessians for logistic regression. They change its speed, and not its answer."""

from collections.abc import Callable

import numpy as np

from .parallel import blocks

INTERCEPT = 4  # the value of a last, implicit column: large, since its weight is not penalised
MOST_INVERSE_CELLS = 2**27  # Past this, all classes share one inverse.
LEAST_CURVATURE = 1e-4  # A row that is classified more surely than this is left out.

Preconditioner = Callable[[np.ndarray], np.ndarray]  # on (folds, outputs, dim + 1)


def steps_per_refresh(rows: int, dim: int, folds: int, outputs: int) -> int:
    """As many steps as cost what one preconditioner does, so that neither can waste over half the time."""
    side = min(rows, dim)
    refresh = min(outputs, 3) * rows * dim * side + outputs * 8 * side**3
    step = 4 * rows * dim * (folds * outputs + 8) + 4 * 10**7  # and NumPy's overhead, as arithmetic
    return 1 + refresh // step


def inverse_hessian(x: np.ndarray, curvatures: np.ndarray, c: float) -> Preconditioner:
    """Multiplication by each output's `(I / c + X' diag(curvature) X)⁻¹`. `curvatures` is (outputs, rows)."""
    outputs, size = len(curvatures), x.shape[1] + 1
    if outputs * size * min(size, len(x)) > MOST_INVERSE_CELLS:
        curvatures = curvatures.mean(0, keepdims=True)
    factors = [_inverse_factor(x, curvature, c) for curvature in curvatures]

    def precondition(gradient: np.ndarray) -> np.ndarray:
        descent = np.empty_like(gradient)
        for output in range(outputs):
            factor, g = factors[output % len(factors)], gradient[:, output]
            product = (g @ factor.T) @ factor
            descent[:, output] = c * (product if len(factor) == size else g - product)
        # Adding one vector to every class changes no probability, so the optimum has no part of that kind.
        return descent - descent.mean(1, keepdims=True) if outputs > 1 else descent

    return precondition


def _inverse_factor(x: np.ndarray, curvature: np.ndarray, c: float) -> np.ndarray:
    """F such that the inverse over c is F'F if F is square, and I - F'F (Woodbury's identity) if it is wide."""
    rows, size = np.flatnonzero(curvature > LEAST_CURVATURE), x.shape[1] + 1

    def weighted(chosen: np.ndarray) -> np.ndarray:
        part = np.empty((len(chosen), size), np.float32)
        part[:, :-1], part[:, -1] = x[chosen], INTERCEPT
        part *= np.sqrt(c * curvature[chosen, None])
        return part

    if len(rows) < size:
        part = weighted(rows)
        return _inverse_root(part @ part.T) @ part
    gram = np.zeros((size, size), np.float32)
    for block in blocks(len(rows), size):
        part = weighted(rows[block])
        gram += part.T @ part
    return _inverse_root(gram)


def _inverse_root(gram: np.ndarray) -> np.ndarray:
    """The inverse of the Cholesky factor of `I + gram`, which it overwrites."""
    gram[np.diag_indices(len(gram))] += 1 + 1e-6 * gram.trace()  # The margin outweighs float32's rounding.
    return _invert(gram)


def _invert(matrix: np.ndarray) -> np.ndarray:
    """L⁻¹ where LL' is `matrix`, by halves: NumPy has no triangular solver, and products are far faster."""
    if len(matrix) <= 48:
        return np.linalg.inv(np.linalg.cholesky(matrix))
    half, root = len(matrix) // 2, np.zeros_like(matrix)
    root[:half, :half] = top = _invert(matrix[:half, :half])
    below = matrix[half:, :half] @ top.T
    root[half:, half:] = bottom = _invert(matrix[half:, half:] - below @ below.T)
    root[half:, :half] = -bottom @ (below @ top)
    return root
