"""The papers' own analyses, figures aside, against plain loops over arrays that are already in memory."""

import warnings
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from types import ModuleType

import numpy as np
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.cross_decomposition import PLSRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import explained_variance_score
from sklearn.model_selection import LeaveOneOut, PredefinedSplit, cross_val_predict, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from lexstore.analysis.sampling.features import feature_matrix, feature_names
from lexstore.analysis.studies import chersoni, proietti
from lexstore.analysis.studies.chersoni_probes import word_tasks
from lexstore.analysis.studies.report_items import Table
from lexstore.query import Result

from .harness import Figure, race, timed
from .stores import papers


def tables_of(study: ModuleType, space: str) -> dict[str, Result]:
    exhibits = study.paper(papers(), study.prepare(papers(), [space]), 0)
    return {exhibit.name: exhibit.result for exhibit in exhibits if isinstance(exhibit, Table)}


def arrays(space: str, rows: str) -> tuple[np.ndarray, np.ndarray]:
    table = papers().rows(rows)
    return papers().vectors(space, table), feature_matrix(table, feature_names(table, None, []))


def rhos(a: np.ndarray, b: np.ndarray) -> list[float]:
    return [stats.spearmanr(u, v).statistic for u, v in zip(a, b, strict=True)]


def bench_proietti(scratch: Path) -> Iterator[Figure]:
    queries = [proietti.IN_LEMMA_ORDER.format(role) for role in proietti.ROLES]
    fits = [(*arrays(s, rows), papers().rows(rows)["fold"]) for rows in queries for s in ("distilbert", "random:768")]
    training = arrays("distilbert", proietti.TRANSITIVE)
    sentences = papers().vectors("distilbert", "FROM alternation ORDER BY use, lemma")

    def loops() -> list[tuple[float, float]]:
        scores = []
        for x, y, fold in fits:
            predicted = cross_val_predict(PLSRegression(10), x, y, cv=PredefinedSplit(fold))
            scores.append((np.mean(rhos(predicted - y.mean(0), y - y.mean(0))), np.mean(rhos(predicted.T, y.T))))
        intransitive, transitive = np.split(PLSRegression(10).fit(*training).predict(sentences), 2)
        stats.wilcoxon(transitive, intransitive)
        return scores[::2]

    theirs, expected = timed(loops)
    ours, tables = timed(lambda: tables_of(proietti, "distilbert"), 3)
    assert np.allclose(np.column_stack([tables["table-2"][c] for c in ("by verb", "by property")]), expected, atol=2e-3)
    yield race("The analyses of Proietti et al., DistilBERT", ours, "scikit-learn and SciPy loops", theirs, 10)


def explained(x: np.ndarray, decoded: np.ndarray, label: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    train, test = train_test_split(np.arange(len(x)), test_size=0.2, stratify=label, random_state=0)
    on_vectors, on_features = (
        make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)).fit(a[train], label[train])
        for a in (x, decoded)
    )
    top = np.argsort(-on_features[-1].coef_[0])[:20]
    ap = [(np.isin(np.argsort(-row)[:20], top).cumsum() / np.arange(1, 21)).mean() for row in decoded[test]]
    return np.array(ap), label[test], on_vectors.predict(x[test])


def bench_chersoni(scratch: Path) -> Iterator[Figure]:
    db = papers()
    spaces, tasks = [arrays(s, "binder") for s in ("spacy", "random")], word_tasks(db, chersoni.prepare(db, ["spacy"]))
    words, names, labels = db.vectors("spacy", tasks), tasks["task"].to_numpy(), tasks["label"].to_numpy()

    def loops() -> list[tuple[float, float, float]]:
        scores = []
        for x, y in spaces:
            x_train, x_test, y_train, y_test = train_test_split(x, y, test_size=0.2, random_state=0)
            for components in range(10, 101, 10):
                explained_variance_score(y_test, PLSRegression(components).fit(x_train, y_train).predict(x_test))
            predicted = cross_val_predict(PLSRegression(30), x, y, cv=LeaveOneOut())
            distances = cdist(predicted, y, "cosine")
            top10 = ((distances < distances.diagonal()[:, None]).sum(1) < 10).mean()
            scores.append((top10, np.mean(rhos(predicted, y)), np.mean(rhos(predicted.T, y.T))))
        decoded = PLSRegression(30).fit(*spaces[0]).predict(words)
        found = [explained(words[rows], decoded[rows], labels[rows]) for rows in (names == n for n in set(names))]
        stats.spearmanr([(ap[y == 1].mean() - ap[y == 0].mean(), (y == said).mean()) for ap, y, said in found])
        ap, gold, said = map(np.concatenate, zip(*found, strict=True))
        groups = [ap[(gold == a) & (said == b)] for a in (0, 1) for b in (0, 1)]
        stats.kruskal(*groups)
        for pair in combinations(groups, 2):
            stats.mannwhitneyu(*pair)
        return scores

    with warnings.catch_warnings(action="ignore"):  # scikit-learn's PLS often stops before it converges
        theirs, expected = timed(loops)
    ours, tables = timed(lambda: tables_of(chersoni, "spacy"), 2)
    found = [tables["table-6"]["top10"], tables["table-7"]["item_rho"], tables["table-7"]["feature_rho_pooled"]]
    assert np.allclose(np.column_stack(found), expected, atol=0.01)
    yield race("The analyses of Chersoni et al., 300-d vectors", ours, "scikit-learn and SciPy loops", theirs, 10)
