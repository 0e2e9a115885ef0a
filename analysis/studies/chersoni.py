"""Chersoni, Santus, Huang and Lenci (2021): decoding word embeddings with brain-based semantic features."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ...query.connection import Connection
from ...query.results import Result
from ...store.provenance import Origin
from ..figures import plots
from ..mapping import evaluate, map_features
from ..maps.fitted import origins_of
from ..probing import probe
from . import chersoni_probes, published
from .chersoni_probes import CONTEXT_TASKS, WORD_TABLES, Model, word_tasks
from .prerequisites import Prerequisites, Subject, shared_rows
from .report_items import Exhibit, Figure, Heading, Table, heat_map, narrowed, pivot

PaperNames = dict[str, str | None]  # for each space, what the paper calls it

TITLE = "Binder features in word embeddings"
CITATION = (
    "Chersoni, Santus, Huang and Lenci (2021). Decoding word embeddings with brain-based semantic features. "
    "Computational Linguistics 47(3). Ratings: Binder et al. (2016)."
)
DATASETS = WORD_TABLES | CONTEXT_TASKS
WAYS = (
    "ingest vectors {} FILE --words chersoni_words",
    "ingest types {} --model MODEL --words chersoni_words TEXT_FILE...",
    "ingest tokens {} --model MODEL --rows chersoni_tokens",
)


def prepare(db: Connection, spaces: Sequence[str]) -> list[Model]:
    """A token space joins the type space of the same model, revision, layer and pooling."""
    needs = Prerequisites(db, DATASETS)
    subjects = needs.subjects(spaces, WAYS)
    types = [subject for subject in subjects if not subject.has_tokens]
    tokens = [subject for subject in subjects if subject.has_tokens]

    def origins(subject: Subject) -> list[Origin]:
        return origins_of(subject.selection)

    for subject in types:
        needs.words(subject, "chersoni_words", WORD_TABLES)
    for subject in tokens:
        needs.tokens(subject, "chersoni_tokens")
        if origins(subject) not in map(origins, types):
            needs.types(subject.spaces[0], "chersoni_words")
    needs.check()
    return [Model(words, next((s for s in tokens if origins(s) == origins(words)), None)) for words in types]


@dataclass(frozen=True)
class Binder:
    """The rated words that all models have, and how many components all can afford."""

    rows: pa.Table
    most_components: int

    @classmethod
    def of(cls, db: Connection, models: list[Model]) -> "Binder":
        rows = shared_rows(db, "binder", [model.words for model in models])
        return cls(rows, min(len(rows) // 2, *(model.words.dim // 2 + 1 for model in models)))

    @property
    def components(self) -> int:
        return min(30, self.most_components)


def paper(db: Connection, models: list[Model], seed: int) -> Iterator[Exhibit]:
    """The paper's own analyses, with its settings."""
    binder = Binder.of(db, models)
    yield from _mapping(db, models, binder, seed)
    yield from chersoni_probes.paper(db, models, binder.rows, binder.components, seed)


def _mapping(db: Connection, models: list[Model], binder: Binder, seed: int) -> Iterator[Exhibit]:
    yield Heading(
        "Mapping embeddings onto Binder features",
        f"PLS with {binder.components} components predicts 65 features of the {len(binder.rows)} words, out of "
        "534, that every space has. Table 5 and Figure 1 use one 80:20 split; the rest leave out a word at a time.",
    )
    in_paper = {model.name: model.words.in_paper for model in models} | {"random": "Random"}
    yield from _on_one_split(db, in_paper, binder, _differences(db, models), seed)
    yield from _leaving_one_out(db, in_paper, binder, seed)


def _beside_published(in_paper: PaperNames, rows: list[dict], *columns: str) -> Result:
    """`rows` has one for each space. Each of `columns` is followed by the paper's figure, if it gives one."""
    table = []
    for (name, paper_name), row in zip(in_paper.items(), rows, strict=True):
        theirs = dict(zip(published.BINDER_COLUMNS, published.BINDER.get(paper_name or "", []), strict=False))
        line: dict[str, object] = {"space": name}
        for column in columns:
            line[column] = row[column]
            if column in published.BINDER_COLUMNS:
                line[f"{column}: published"] = theirs.get(column, np.nan)
        table.append(line)
    return Result.of(table)


def _on_one_split(db: Connection, in_paper: PaperNames, binder: Binder, differs: str, seed: int) -> Iterator[Exhibit]:
    counts = sorted({binder.components, *range(10, min(100, binder.most_components) + 1, 10)})
    split = evaluate(db, list(in_paper), targets=binder.rows, components=counts, cv=0.2, seed=seed)
    runs = list(split.runs())
    for letter, metric in (("a", "mse"), ("b", "explained_variance")):
        sweep = split.summary([run for run in runs if run.label["space"] != "random"] or runs, metric=metric)
        yield Figure(f"figure-1{letter}", f"Figure 1{letter}. {metric} by the number of components.", sweep.plot)
        yield Table(f"figure-1{letter}-data", "", sweep)
    chosen = split.summary([run for run in runs if run.label["components"] == binder.components]).rows()
    note = f"The paper does not state the scale of its MSE, which is therefore not shown. {differs}"
    caption = "Table 5. Mean squared error and explained variance."
    yield Table("table-5", caption, _beside_published(in_paper, chosen, "mse", "explained_variance"), note)


def _leaving_one_out(db: Connection, in_paper: PaperNames, binder: Binder, seed: int) -> Iterator[Exhibit]:
    names = list(in_paper)
    loo = evaluate(db, names, targets=binder.rows, components=binder.components, cv="loo", seed=seed)
    runs = list(loo.runs())
    scores = loo.summary(runs).rows()
    caption = "Table 6. Share of words whose own ratings are among the 1, 5 or 10 nearest to the prediction."
    yield Table("table-6", caption, _beside_published(in_paper, scores, "top1", "top5", "top10"), "As for Table 5.")
    caption = "Table 7. Mean Spearman's ρ across each word (item_rho) and down each feature."
    correlations = _beside_published(in_paper, scores, "item_rho", "feature_rho_pooled")
    yield Table("table-7", caption, correlations, "As for Table 5.")

    real = [(name, run) for name, run in zip(names, runs, strict=True) if name != "random" or len(names) == 1]
    domains = dict(db.sql("SELECT feature, domain FROM binder_features").fetchall())
    features = [
        row | {"space": name, "domain": domains[row["feature"]]}
        for name, run in real
        for row in loo.features([run]).rows()
    ]
    yield from heat_map(
        "figure-2",
        "Figure 2. Mean ρ of each domain's features.",
        pivot(features, "domain", "space", "rho_pooled"),
        "ρ",
        best_first=True,
    )
    yield from heat_map(
        "figure-3", "Figure 3. ρ of each feature.", pivot(features, "feature", "space", "rho_pooled"), "ρ"
    )
    for letter, column in (("a", "super_category"), ("b", "type")):
        groups = [
            row | {"space": name}
            for name, run in real
            for row in loo.summary([run], by=column, metric="item_rho").rows()
        ]
        caption = f"Figure 4{letter}. Mean ρ of the words of each {column.replace('_', ' ')}."
        yield from heat_map(
            f"figure-4{letter}", caption, pivot(groups, column, "space", "item_rho"), "ρ", best_first=True
        )


def _differences(db: Connection, models: list[Model]) -> str:
    alike = defaultdict(list)
    for model in (model for model in models if model.words.in_paper in published.BINDER and model.words.spaces):
        space = model.words.spaces[0].space
        if space.settings.contexts is not None:
            alike[f"up to {space.settings.contexts:,} contexts, against 1,000"].append(model.name)
        elif space.settings.min_count is not None:
            [(size,)] = db.sql("SELECT sum(count) FROM space_words WHERE space = ?", [space.name]).fetchall()
            alike[f"trained on {size / 1e6:,.1f} million words, against 3,900 million"].append(model.name)
    notes = (f"{', '.join(names)}: {note}." for note, names in alike.items())
    return " ".join(["Ratings marked “na” count as 0 here; the paper does not say how it treats them.", *notes])


def calibrated(db: Connection, models: list[Model], seed: int) -> Iterator[Exhibit]:
    """The paper's tests again, by lexstore's defaults."""
    return chersoni_probes.calibrated(db, models, Binder.of(db, models).rows, seed)


def beyond(db: Connection, models: list[Model], seed: int) -> Iterator[Exhibit]:
    yield Heading(
        "Beyond the paper",
        "Every row is tested once, in ten folds that keep a word's rows and related sentences together. feature_rho "
        "takes each fold's training mean from its predictions. Intervals are 95%, and count whole groups.",
    )
    binder = Binder.of(db, models)
    names = [model.name for model in models]
    run = partial(map_features, db, targets=binder.rows, seed=seed)
    table = []
    for method, components in (("pls", binder.components), ("ridge", None), ("kernel", None)):
        result = run(names, method=method, components=components, compare=len(names) > 1)
        shown = ("explained_variance", "top1", "feature_rho", "ci_low", "ci_high", "difference", "p")
        for name, row in zip(names, result.rows(), strict=True):
            table.append({"method": method, "space": name} | {column: row[column] for column in shown if column in row})
    yield Figure(
        "regressors",
        "Ridge and kernel ridge beside PLS.",
        partial(plots.scores, table, "feature_rho", "method"),
    )
    yield Table(
        "regressors",
        f"The same, with a paired test of each space's feature_rho against {names[0]}, corrected within each method.",
        Result.of(table),
    )
    if sweeps := list(dict.fromkeys(filter(None, (model.words.every_layer for model in models)))):
        layers = run(sweeps)
        yield Figure("layers", "Every layer, mapped onto the Binder features by ridge.", layers.plot)
        yield Table("layers-data", "", layers)

    words = probe(db, names, task=word_tasks(db, models, least=10), seed=seed)
    yield Figure("word-probes", "The word probes over ten folds.", words.plot)
    yield Table("word-probes-data", "", words)
    if tokens := [model.tokens for model in models if model.tokens]:
        for dataset, task in CONTEXT_TASKS.items():
            layers = probe(db, list(dict.fromkeys(s.every_layer or s.name for s in tokens)), task=task, seed=seed)
            yield Figure(f"{dataset}-layers", f"The {dataset} probe in every layer.", layers.plot)
            yield Table(f"{dataset}-layers-data", "", narrowed(layers, *layers.columns[1:]))
