"""Section 5 of Chersoni et al. (2021): probes, explained by decoded features."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa

from ...query.connection import Connection
from ...query.results import Result
from ...store.errors import LexstoreError, listing
from ...store.reporting import log
from ..explaining import Explanation, Rank, explanation
from ..figures import charts
from ..mapping import fit_map
from . import published
from .prerequisites import Subject, shared_rows
from .report_items import Exhibit, Figure, Heading, Table

WORD_TABLES = {
    "binder": "binder",
    "warriner": "valence_task",
    "simlex": "concreteness_task",
    "animacy": "animacy_task",
    "verbnet": "verbnet_tasks",
}
CONTEXT_TASKS = {"object-animacy": "object_animacy_task", "causative": "causative_task"}
WORD_TASKS = """
    SELECT 'positive/negative' AS task, word, label FROM valence_task
    UNION ALL SELECT 'concrete/abstract', word, label FROM concreteness_task
    UNION ALL SELECT 'animate/inanimate', word, label FROM animacy_task
    UNION ALL SELECT task, word, label FROM verbnet_tasks
"""
ILLUSTRATED = ("positive/negative", "say-37.7")
STAND_INS = (
    "The paper's own items are not public: valence comes from Warriner et al. (2013), animacy from VanArsdall's norms, "
    "object animacy from Kauf et al. (2023), and the SimLex nouns and VerbNet non-members are chosen anew. "
    "Vectors are standardised within the training split."
)


@dataclass(frozen=True)
class Model:
    """A model's type space, and its token space if the study was given one."""

    words: Subject
    tokens: Subject | None

    @property
    def name(self) -> str:
        return self.words.name


def word_tasks(db: Connection, models: list[Model], least: int = 5) -> pa.Table:
    """The 26 tasks over the words that all models have, less any with under `least` words of a class."""
    rows = shared_rows(db, WORD_TASKS, [model.words for model in models])
    task, label = rows["task"].to_numpy(), rows["label"].to_numpy()
    scarce = [name for name in published.WORD_PROBES if np.bincount(label[task == name], minlength=2).min() < least]
    if len(scarce) == len(published.WORD_PROBES):
        raise LexstoreError("the spaces share too few of the words in chersoni_words. Study them apart.")
    if scarce:
        log.warning("The spaces share too few words for %s, which is left out.", listing(scarce))
    return rows.filter(~np.isin(task, scarce))


def _explained(
    db: Connection, models: list[Model], binder: pa.Table, components: int, rank: Rank, seed: int
) -> tuple[dict[str, Explanation], dict[tuple[str, str], Explanation]]:
    """Each model on the word tasks, and on each task in context, with the paper's plain 80:20 splits."""
    words, in_context, tasks = {}, {}, word_tasks(db, models)
    for model in models:
        features = fit_map(db, model.name, targets=binder, components=components)
        explain = partial(explanation, db, features, rank=rank, seed=seed, group="none")
        words[model.name] = explain(model.name, task=tasks, cv=0.2)
        for dataset, table in CONTEXT_TASKS.items():
            if model.tokens:
                cv = "split" if dataset == "causative" else 0.2
                in_context[model.name, dataset] = explain(model.tokens.name, task=table, cv=cv)
    return words, in_context


def _top_features(
    models: list[Model], words: dict[str, Explanation], in_context: dict[tuple[str, str], Explanation]
) -> Result:
    """For the tasks that the paper's Table 10 shows."""
    found = {(name, row["task"]): row for name, each in words.items() for row in each.tasks.rows()}
    found |= {pair: each.tasks.rows()[0] for pair, each in in_context.items()}
    return Result.of(
        {
            "task": task,
            "space": model.name,
            "top features": ", ".join(found[model.name, task]["top_features"][:5]),
            "published": theirs if model.words.in_paper == owner else "",
        }
        for (owner, task), theirs in published.TOP_FEATURES.items()
        for model in models
        if (model.name, task) in found
    )


def exhibits(db: Connection, models: list[Model], binder: pa.Table, components: int, seed: int) -> Iterator[Exhibit]:
    yield Heading(
        "Probes and their explanation",
        "Logistic regression tells each class from the vectors, on one 80:20 split. A second probe, on the decoded "
        "features, gives the class's top 20 by weight. AP measures how many of those lead a test item's own features.",
    )
    words, in_context = _explained(db, models, binder, components, "weight", seed)
    in_paper = {model.name: model.words.in_paper for model in models}
    yield Table("table-8", "Table 8. Accuracy on the word probes.", _accuracies(words, in_paper), STAND_INS)
    context = []
    for (name, dataset), each in in_context.items():
        [row], theirs = (
            each.tasks.rows(),
            published.CONTEXT_PROBES.get(f"{in_paper[name]}/{dataset}", [np.nan] * 2),
        )
        context.append({"task": dataset, "space": name, "accuracy": row["accuracy"], "accuracy: published": theirs[0]})
        context[-1] |= {
            "majority": row["majority"],
            "ap_diff": row["ap_diff"],
            "ap_diff: published": theirs[1],
        }
    if context:
        shown = Result.of(context).table
        note = "The sentences for object animacy stand in for the paper's. The causative task is the paper's own."
        yield Table("table-9", "Table 9. Accuracy on the probes in context.", Result(shown.select(range(5))), note)
    else:
        yield Heading(
            "",
            "Tables 9 and 12 and Figure 6 need a token space beside its model's type space, and none was named.",
        )
    yield Table(
        "table-10",
        "Table 10. The top five features of each class, by weight.",
        _top_features(models, words, in_context),
        "As for Table 8.",
    )

    outcomes = {name: each.by_outcome() for name, each in words.items()}
    caption = "AP of true and false positives and negatives, with the number of items"
    yield Figure("figure-5", f"Figure 5. {caption}, over the word probes.", partial(charts.boxes, outcomes, "AP"))
    tests = [{"space": name, "tasks": "words"} | row for name, each in words.items() for row in each.tests().rows()]
    correlations = [row for row in tests if row["test"] == "Spearman"]
    if context:
        pooled = {
            name: Explanation.joined([each for (of, _), each in in_context.items() if of == name])
            for name, _ in in_context
        }
        outcomes = {name: each.by_outcome() for name, each in pooled.items()}
        yield Figure(
            "figure-6",
            f"Figure 6. {caption}, over the probes in context.",
            partial(charts.boxes, outcomes, "AP"),
        )
        tests += [
            {"space": name, "tasks": "context"} | row for name, each in pooled.items() for row in each.tests().rows()
        ]
    yield Table("ap-tests", "", Result.of(row for row in tests if row["test"] != "Spearman"))

    name = next((name for name in words if in_paper[name] == "FastText"), models[0].name)
    ap, task, label = (words[name].items[column] for column in ("ap", "task", "label"))
    panels = {
        t: {"negative": ap[(task == t) & (label == 0)], "positive": ap[(task == t) & (label == 1)]} for t in ILLUSTRATED
    }
    yield Figure(
        "figure-7",
        f"Figure 7. AP of each class in an easy task and a hard one, for {name}.",
        partial(charts.boxes, panels, "AP"),
    )
    rows = (
        {"space": row["space"], "tasks": row["n"], "rho": row["statistic"], "p": row["p"]}
        | {"rho: published": published.AP_CORRELATION.get(in_paper[row["space"]] or "", np.nan)}
        for row in correlations
    )
    yield Table(
        "table-11",
        "Table 11. Spearman's ρ between AP_diff and accuracy, over the word probes.",
        Result.of(rows),
        "As for Table 8.",
    )
    if context:
        yield Table(
            "table-12",
            "Table 12. Accuracy and AP_diff in context.",
            Result(Result.of(context).table.drop_columns("majority")),
            "As for Table 9.",
        )


def _accuracies(words: dict[str, Explanation], in_paper: dict[str, str | None]) -> Result:
    table: dict[str, dict] = {task: {} for task in published.WORD_PROBES}
    for name, each in words.items():
        for row in each.tasks.rows():
            line, theirs = table[row["task"]], published.WORD_PROBES[row["task"]]
            line |= {
                "task": row["task"],
                "tested": row["tested"],
                "majority": row["majority"],
                name: row["accuracy"],
            }
            if (model := in_paper[name]) in published.STATIC_MODELS:
                line[f"{name}: published"] = theirs[published.STATIC_MODELS.index(model)]
    return Result.of(line for line in table.values() if line)


def patterns(db: Connection, models: list[Model], binder: pa.Table, components: int, seed: int) -> Iterator[Exhibit]:
    caption = "Table 10 again, with features ranked by their correlation with the probe's score, which is more stable."
    top = _top_features(models, *_explained(db, models, binder, components, "pattern", seed))
    yield Table("top-features-by-pattern", caption, top)
