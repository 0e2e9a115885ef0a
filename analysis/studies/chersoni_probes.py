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
from ..explaining import Explanation, ap_by_outcome, explanation
from ..figures import charts
from ..inference.rank_tests import spearman_test
from ..mapping import fit_map
from ..maps.fitted import FeatureMap
from . import published
from .paper_settings import outcome_tests, papers_map
from .prerequisites import Subject, shared_rows
from .report_items import Exhibit, Figure, Heading, Table, narrowed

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


@dataclass(frozen=True)
class Probed:
    """One model's explanations."""

    model: Model
    words: Explanation
    in_context: dict[str, Explanation]  # by data set. Empty without a token space.

    @classmethod
    def as_in_paper(cls, db: Connection, model: Model, features: FeatureMap, tasks: pa.Table, seed: int) -> "Probed":
        """With C = 1, on plain 80:20 splits but for the causative task's own, and with features ranked by weight."""
        explain = partial(explanation, db, features, rank="weight", c=1, group="none", seed=seed)
        in_context = {
            dataset: explain(model.tokens.name, task=table, cv="split" if dataset == "causative" else 0.2)
            for dataset, table in CONTEXT_TASKS.items()
            if model.tokens
        }
        return cls(model, explain(model.name, task=tasks, cv=0.2), in_context)

    @classmethod
    def by_default(cls, db: Connection, model: Model, features: FeatureMap, tasks: pa.Table, seed: int) -> "Probed":
        explain = partial(explanation, db, features, seed=seed)
        in_context = {
            dataset: explain(model.tokens.name, task=table) for dataset, table in CONTEXT_TASKS.items() if model.tokens
        }
        return cls(model, explain(model.name, task=tasks), in_context)

    @property
    def name(self) -> str:
        return self.model.name

    @property
    def in_paper(self) -> str | None:
        return self.model.words.in_paper

    def top_features(self) -> dict[str, list[str]]:
        """By task."""
        of_words = {row["task"]: row["top_features"] for row in self.words.tasks.rows()}
        return of_words | {dataset: each.tasks.rows()[0]["top_features"] for dataset, each in self.in_context.items()}


def paper(db: Connection, models: list[Model], binder: pa.Table, components: int, seed: int) -> Iterator[Exhibit]:
    yield Heading(
        "Probes and their explanation",
        "Logistic regression with C = 1 tells each class from the vectors, on one 80:20 split. A second probe, on the "
        "decoded features, gives the class's top 20 by weight. AP measures how many of those lead a test item's own "
        "features. As in the paper, one map decodes all words, also those that it was fitted on.",
    )
    tasks = word_tasks(db, models)
    probed = [Probed.as_in_paper(db, m, papers_map(db, m.name, binder, components), tasks, seed) for m in models]
    yield Table("table-8", "Table 8. Accuracy on the word probes.", _accuracies(probed), STAND_INS)
    context = _in_context(probed)
    if len(context):
        note = "The sentences for object animacy stand in for the paper's. The causative task is the paper's own."
        shown = narrowed(context, *context.columns[:5])
        yield Table("table-9", "Table 9. Accuracy on the probes in context.", shown, note)
    else:
        missing = "Tables 9 and 12 and Figure 6 need a token space beside its model's type space, and none was named."
        yield Heading("", missing)
    caption = "Table 10. The top five features of each class, by weight."
    yield Table("table-10", caption, _top_features(probed), "As for Table 8.")
    yield from _outcomes(probed)
    yield _easy_and_hard_task(next((each for each in probed if each.in_paper == "FastText"), probed[0]))
    caption = (
        "Table 11. Spearman's ρ between AP_diff and accuracy, over the word probes, with the paper's test. "
        "Both come from the same test labels, so they correlate even if those are noise."
    )
    yield Table("table-11", caption, Result.of(map(_correlation, probed)), "As for Table 8.")
    if len(context):
        shown = Result(context.table.drop_columns("majority"))
        yield Table("table-12", "Table 12. Accuracy and AP_diff in context.", shown, "As for Table 9.")


def calibrated(db: Connection, models: list[Model], binder: pa.Table, seed: int) -> Iterator[Exhibit]:
    yield Heading(
        "The explanation, with calibrated tests",
        "The paper's tests compare items that the probe called positive with items that it called negative. The probe "
        "and the top features come from the same labels, so those differ even if the labels are shuffled. Here are "
        "lexstore's defaults: a ridge map that decodes no word it has seen, tuned probes, ten grouped folds for the "
        "words, and only the comparisons that can fail.",
    )
    tasks = word_tasks(db, models, least=10)
    probed = [Probed.by_default(db, m, fit_map(db, m.name, targets=binder, seed=seed), tasks, seed) for m in models]
    tests = [
        {"space": each.name, "tasks": name} | row
        for each in probed
        for name, found in ({"words": each.words} | each.in_context).items()
        for row in found.tests().rows()
    ]
    shown = narrowed(Result.of(tests), "space", "tasks", "between", "n", "difference", "ci_low", "ci_high", "p")
    caption = "The difference in AP within tasks, with its 95% interval. p is corrected for the three comparisons."
    yield Table("ap-tests-calibrated", caption, shown)
    caption = "Table 10 again, with features ranked by their correlation with the probe's score, which is more stable."
    yield Table("top-features-by-pattern", caption, _top_features(probed))


def _accuracies(probed: list[Probed]) -> Result:
    table: dict[str, dict] = {task: {} for task in published.WORD_PROBES}
    for each in probed:
        for row in each.words.tasks.rows():
            line = table[row["task"]]
            line |= {name: row[name] for name in ("task", "tested", "majority")}
            line[each.name] = row["accuracy"]
            if each.in_paper in published.STATIC_MODELS:
                theirs = published.WORD_PROBES[row["task"]]
                line[f"{each.name}: published"] = theirs[published.STATIC_MODELS.index(each.in_paper)]
    return Result.of(line for line in table.values() if line)


def _in_context(probed: list[Probed]) -> Result:
    rows = []
    for each in probed:
        for dataset, found in each.in_context.items():
            [ours] = found.tasks.rows()
            accuracy, ap_diff = published.CONTEXT_PROBES.get(f"{each.in_paper}/{dataset}", [np.nan] * 2)
            rows.append(
                {
                    "task": dataset,
                    "space": each.name,
                    "accuracy": ours["accuracy"],
                    "accuracy: published": accuracy,
                    "majority": ours["majority"],
                    "ap_diff": ours["ap_diff"],
                    "ap_diff: published": ap_diff,
                }
            )
    return Result.of(rows)


def _top_features(probed: list[Probed]) -> Result:
    """For the tasks that the paper's Table 10 shows."""
    ours = [each.top_features() for each in probed]
    return Result.of(
        {
            "task": task,
            "space": each.name,
            "top features": ", ".join(top[task][:5]),
            "published": theirs if each.in_paper == owner else "",
        }
        for (owner, task), theirs in published.TOP_FEATURES.items()
        for each, top in zip(probed, ours, strict=True)
        if task in top
    )


def _outcomes(probed: list[Probed]) -> Iterator[Exhibit]:
    caption = "AP of true and false positives and negatives, with the number of items"
    words = {each.name: ap_by_outcome([each.words]) for each in probed}
    yield Figure("figure-5", f"Figure 5. {caption}, over the word probes.", partial(charts.boxes, words, "AP"))
    context = {each.name: ap_by_outcome(list(each.in_context.values())) for each in probed if each.in_context}
    if context:
        draw = partial(charts.boxes, context, "AP")
        yield Figure("figure-6", f"Figure 6. {caption}, over the probes in context.", draw)
    tests = (
        {"space": name, "tasks": tasks} | row
        for tasks, by_model in (("words", words), ("context", context))
        for name, by_outcome in by_model.items()
        for row in outcome_tests(by_outcome)
    )
    caption = "The paper's tests of those differences. All but TP, FP and TN, FN are significant by construction."
    yield Table("ap-tests", caption, Result.of(tests))


def _easy_and_hard_task(probed: Probed) -> Figure:
    ap, task, label = (probed.words.items[column] for column in ("ap", "task", "label"))
    panels = {
        name: {"negative": ap[(task == name) & (label == 0)], "positive": ap[(task == name) & (label == 1)]}
        for name in ILLUSTRATED
    }
    caption = f"Figure 7. AP of each class in an easy task and a hard one, for {probed.name}."
    return Figure("figure-7", caption, partial(charts.boxes, panels, "AP"))


def _correlation(probed: Probed) -> dict[str, object]:
    tasks = probed.words.tasks
    rho, p = spearman_test(tasks["ap_diff"], tasks["accuracy"])
    theirs = published.AP_CORRELATION.get(probed.in_paper or "", np.nan)
    return {"space": probed.name, "tasks": len(tasks), "rho": rho, "p": p, "rho: published": theirs}
