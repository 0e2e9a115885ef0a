"""The cross-validated solvers, on arrays in memory."""

import contextlib
import io
import sys
import tarfile
import warnings
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from sklearn.compose import TransformedTargetRegressor
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression, LogisticRegressionCV, RidgeCV
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lexstore.analysis.solvers import kernel, logistic, pls, ridge
from lexstore.analysis.solvers.classifiers import Classifier
from lexstore.analysis.solvers.logistic_tuning import candidates_for
from lexstore.analysis.solvers.parallel import each
from lexstore.analysis.solvers.penalties import PENALTIES

from .harness import Figure, data, process, race, timed


def synthetic(rows: int, dim: int, features: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Vectors whose spectrum falls as a power, like a transformer's, and noisy linear targets."""
    rng = np.random.default_rng(seed)
    causes = rng.standard_normal((rows, dim), np.float32) * np.arange(1, dim + 1, dtype=np.float32) ** -0.6
    x = causes @ np.linalg.qr(rng.standard_normal((dim, dim)))[0].astype(np.float32)
    y = causes @ rng.standard_normal((dim, features))
    return x, y + 0.7 * y.std() * rng.standard_normal(y.shape)


def best_loop(estimator: Any, tasks: list[tuple[np.ndarray, np.ndarray]]) -> tuple[float, np.ndarray]:
    """The faster of a 10-fold loop on BLAS's threads and one on a warm pool of processes."""

    def loop(jobs: int, some: list[tuple[np.ndarray, np.ndarray]]) -> np.ndarray:
        return np.concatenate(
            [cross_val_predict(estimator, x, y, cv=PredefinedSplit(tenths(x)), n_jobs=jobs) for x, y in some]
        )

    loop(-1, [(x[:100], y[:100]) for x, y in tasks[:1]])
    return min((timed(lambda jobs=jobs: loop(jobs, tasks)) for jobs in (-1, 1)), key=lambda run: run[0])


def tenths(x: np.ndarray) -> np.ndarray:
    return np.arange(len(x)) % 10


def bench_pls(scratch: Path) -> Iterator[Figure]:
    from ikpls.fast_cross_validation.numpy import PLS

    x, y = synthetic(534, 1024, 65)
    fold, exact = np.arange(534), x.astype(float)
    work = "Leave-one-out PLS, 534 x 1,024 to 65, 30 components"
    ours, (predicted,) = timed(lambda: pls.cross_validate(x, y, fold, [30]), 3)

    def fast(algorithm: int, rows: int) -> np.ndarray:
        with contextlib.redirect_stdout(io.StringIO()):
            by_fold = PLS(algorithm).cross_validate(
                exact[:rows], y[:rows], 30, fold[:rows], lambda _, every: every[-1, 0], verbose=0
            )
        return np.array(list(by_fold.values()))

    fast(1, 40)  # Starts its processes.
    theirs, expected = min((timed(lambda a=a: fast(a, 534)) for a in (1, 2)), key=lambda run: run[0])
    assert np.abs(predicted - expected).max() < 1e-8
    yield race(work, ours, "ikpls", theirs, 3)

    def refit(rows: np.ndarray, **settings: Any) -> np.ndarray:
        fits = (PLSRegression(30, **settings).fit(exact[fold != row], y[fold != row]) for row in rows)
        return np.vstack([fit.predict(exact[[row]]) for fit, row in zip(fits, rows, strict=True)])

    assert np.abs(predicted[:1] - refit(fold[:1], tol=1e-24, max_iter=50000)).max() < 1e-8
    theirs, _ = timed(lambda: refit(fold[:12]))
    yield race(work, ours, "scikit-learn at its default tolerance, scaled from 12 folds", theirs * 534 / 12, 50)


def bench_ridge(scratch: Path) -> Iterator[Figure]:
    from himalaya.kernel_ridge import KernelRidgeCV
    from himalaya.ridge import RidgeCV as HimalayaRidgeCV

    for rows, dim, features in (534, 1024, 65), (1972, 768, 14):
        x, y = synthetic(rows, dim, features)
        ours, predicted = timed(lambda x=x, y=y: ridge.cross_validate(x, y, tenths(x)), 3)
        tuned = TransformedTargetRegressor(RidgeCV(PENALTIES * dim), transformer=StandardScaler(), check_inverse=False)
        theirs, expected = best_loop(make_pipeline(StandardScaler(), tuned), [(x, y)])
        assert np.abs(predicted - expected).max() < 1e-3  # It computes in float32.
        work = f"Ridge with a tuned penalty, 10 folds, {rows:,} x {dim:,} to {features}"
        yield race(work, ours, "RidgeCV", theirs, 2)

        peer = (KernelRidgeCV if rows < dim else HimalayaRidgeCV)(PENALTIES * dim, fit_intercept=True)
        held = tenths(x) == 0
        with warnings.catch_warnings(action="ignore"):
            theirs, fitted = timed(partial(make_pipeline(StandardScaler(), peer).fit, x[~held], y[~held]))
        errors = [np.square(guess - y[held]).mean() for guess in (predicted[held], fitted.predict(x[held]))]
        assert abs(errors[0] / errors[1] - 1) < 0.05  # It tunes on inner folds, for each feature.
        yield race(work, ours, "himalaya, scaled from 1 fold", 10 * theirs, 2)


def bench_leaving_out(scratch: Path) -> Iterator[Figure]:
    for rows, dim, features in (534, 1024, 65), (5000, 768, 14):
        x, y = synthetic(rows, dim, features)
        fold = np.arange(rows)
        ours, predicted = timed(partial(ridge.cross_validate, x, y, fold), 2)
        theirs, (by_pls,) = timed(partial(pls.cross_validate, x, y, fold, [30]))
        assert np.square(predicted - y).mean() < np.square(by_pls - y).mean()
        yield race(f"Leave-one-out ridge, {rows:,} x {dim:,} to {features}", ours, "lexstore's PLS", theirs, 1)


def bench_kernel(scratch: Path) -> Iterator[Figure]:
    x, y = synthetic(534, 300, 65)
    fold = np.arange(534)
    theirs, _ = timed(partial(pls.cross_validate, x, y, fold, [30]), 3)
    for name, solver, goal in ("ridge", ridge, 2), ("kernel ridge", kernel, 1):
        ours, _ = timed(partial(solver.cross_validate, x, y, fold), 3)
        yield race(f"Leave-one-out {name}, 534 x 300 to 65", ours, "lexstore's PLS", theirs, goal)
    run = process(sys.executable, "-c", MANY_WORDS)
    ours = f"{run.peak_bytes / 1e9:.3g} GB, {run.seconds:.0f} s"
    yield Figure("Kernel ridge on 40,000 x 300, 10 folds", ours, "limit: 4 GB", 4e9 / run.peak_bytes, 1)


MANY_WORDS = """
import numpy as np
from benchmarks.solvers import kernel, synthetic
x, y = synthetic(40_000, 300, 1)
kernel.cross_validate(x, y + np.abs(y), np.arange(40_000) % 10)
"""


def bench_voxels(scratch: Path) -> Iterator[Figure]:
    from himalaya.backend import set_backend
    from himalaya.kernel_ridge import KernelRidgeCV
    from himalaya.ridge import RidgeCV as HimalayaRidgeCV

    x, y = synthetic(2_000, 768, 50_000)
    held = tenths(x) == 0
    ours, predicted = timed(lambda: ridge.cross_validate(x, y, tenths(x)))
    z, some = StandardScaler().fit(x[~held]).transform(x), y[:, :5_000].astype(np.float32)

    def peer(backend: str, kind: Any) -> np.ndarray:
        set_backend(backend)
        model = kind(PENALTIES * 768, fit_intercept=True, solver_params={"local_alpha": False})
        return np.asarray(model.fit(z[~held], some[~held]).predict(z[held]))

    with warnings.catch_warnings(action="ignore"):
        runs = [timed(partial(peer, b, k)) for b in ("numpy", "torch") for k in (HimalayaRidgeCV, KernelRidgeCV)]
    set_backend("numpy")
    theirs, expected = min(runs, key=lambda run: run[0])
    errors = [np.square(guess - some[held]).mean() for guess in (predicted[held, :5_000], expected)]
    assert abs(errors[0] / errors[1] - 1) < 0.05
    peer_name = "himalaya's fastest of four, on 5,000 features only, scaled from 1 fold"
    yield race("Ridge with a tuned penalty, 10 folds, 2,000 x 768 to 50,000", ours, peer_name, 10 * theirs, 2)


def verbnet_tasks() -> list[tuple[np.ndarray, np.ndarray]]:
    """The 23 largest classes' members, each against as many other verbs."""
    from gensim.models import KeyedVectors

    vectors = KeyedVectors.load_word2vec_format(data("vectors/spacy-lg-subset.bin"), binary=True)
    with tarfile.open(data("verbnet/verbnet3.3.tar.gz")) as archive:
        trees = [ElementTree.parse(archive.extractfile(file)) for file in archive if file.name.endswith(".xml")]
    classes = [{verb.get("name") for verb in tree.iter("MEMBER") if verb.get("name") in vectors} for tree in trees]
    verbs, rng, tasks = set().union(*classes), np.random.default_rng(0), []
    for members in sorted(classes, key=len)[-23:]:
        words = rng.permutation([*sorted(members), *rng.choice(sorted(verbs - members), len(members), False)])
        tasks.append((vectors[words], np.isin(words, list(members)).astype(int)))
    return tasks


def bench_probes(scratch: Path) -> Iterator[Figure]:
    layers = [(x, (y[:, 0] > 0).astype(int)) for x, y in (synthetic(5000, 1024, 1, seed) for seed in range(4))]
    for work, tasks, times in (
        ("23 VerbNet probes, 300 dimensions, 10 folds", verbnet_tasks(), 1),
        ("One 5,000 x 1,024 probe, 10 folds, 25 layers (both scaled from 4)", layers, 25 / 4),
    ):
        ours, predicted = timed(partial(each, lambda task: logistic.cross_validate(*task, tenths(task[0])), tasks), 2)
        theirs, expected = best_loop(make_pipeline(StandardScaler(), LogisticRegression(max_iter=5000)), tasks)
        assert np.mean(np.concatenate(predicted) == expected) > 0.99  # Its default tolerance stops early.
        yield race(work, times * ours, "scikit-learn", times * theirs, 2)


def bench_tuned_probe(scratch: Path) -> Iterator[Figure]:
    x, y = synthetic(2000, 768, 1)
    labels = (y[:, 0] > 0).astype(int)
    ours, (verdicts, _) = timed(lambda: Classifier(None, 0).cross_validate(x, labels, tenths(x), np.arange(len(x))), 2)
    peer = LogisticRegressionCV(Cs=candidates_for(*x.shape), scoring="neg_log_loss", max_iter=5000)
    with warnings.catch_warnings(action="ignore"):
        theirs, expected = best_loop(make_pipeline(StandardScaler(), peer), [(x, labels)])
    assert abs(np.mean(verdicts.labels == labels) - np.mean(expected == labels)) < 0.01
    yield race("A probe with its penalty tuned, 2,000 x 768, 10 folds", ours, "LogisticRegressionCV", theirs, 3)


LARGE = """
import numpy as np
from lexstore.analysis.solvers import logistic, pls, ridge
rng = np.random.default_rng(0)
x = rng.random((200_000, 768), np.float32)
y, fold = x[:, :65] + rng.random((200_000, 65)), np.arange(200_000) % 10
assert np.corrcoef({}, y[:, 0])[0, 1] > 0.4
"""


def bench_memory(scratch: Path) -> Iterator[Figure]:
    for work, call in (
        ("PLS", "pls.cross_validate(x, y, fold, [30])[0, :, 0]"),
        ("Ridge", "ridge.cross_validate(x, y, fold)[:, 0]"),
        ("A probe", "logistic.cross_validate(x, (y[:, 0] > 1).astype(int), fold)"),
    ):
        run = process(sys.executable, "-c", LARGE.format(call))
        ours = f"{run.peak_bytes / 1e9:.2f} GB, {run.seconds:.3g} s"
        yield Figure(f"{work} on 200,000 x 768, 10 folds", ours, "limit: 4 GB", 4e9 / run.peak_bytes, 1)
