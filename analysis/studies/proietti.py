"""Proietti, Lebani and Lenci (2024): proto-role properties in the vectors of verbs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import pyarrow as pa

from ...query.connection import Connection
from ...query.results import Result
from ..contrasting import contrast
from ..figures import charts, plots
from ..inference.estimates import bonferroni
from ..inference.rank_tests import rank_test
from ..mapping import evaluate, fit_map, map_features
from . import published
from .paper_settings import papers_map
from .prerequisites import Prerequisites, Subject, shared_rows
from .report_items import Exhibit, Figure, Heading, Table, heat_map, narrowed, pivot

TITLE = "Proto-role properties in verb embeddings"
CITATION = (
    "Proietti, Lebani and Lenci (2024). On the proto-role properties inferred by transformer language models. "
    "Lingue e linguaggio 1/2024. Ratings: White et al. (2016). Treebank: Silveira et al. (2014)."
)
DATASETS = {"ewt": "ewt", "uds": "proto_roles", "alternation": "alternation"}
ROLES, USES, COMPONENTS = ("nsubj", "dobj"), ("transitive", "intransitive"), 10

RATED = "FROM proto_roles WHERE protocol = 'spr2' AND part = 'train' AND role = '{}'"
IN_LEMMA_ORDER = "SELECT *, ntile(10) OVER (ORDER BY lemma, token_id) AS fold " + RATED
TRANSITIVE = RATED.format("nsubj") + " AND token_id IN (SELECT head_id FROM tokens WHERE deprel = 'dobj')"


def prepare(db: Connection, spaces: Sequence[str]) -> list[Subject]:
    needs = Prerequisites(db, DATASETS)
    subjects = needs.subjects(spaces, ["ingest tokens {} --model MODEL --rows proietti_tokens"])
    for subject in subjects:
        needs.tokens(subject, "proietti_tokens")
    needs.check()
    return subjects


def paper(db: Connection, subjects: list[Subject], seed: int) -> Iterator[Exhibit]:
    """The paper's own analyses, with its settings."""
    yield from _mapping(db, subjects, seed)
    yield from _alternation(db, subjects)


def _mapping(db: Connection, subjects: list[Subject], seed: int) -> Iterator[Exhibit]:
    yield Heading(
        "Experiment 1: from a verb to its argument's properties",
        "PLS with 10 components maps the verb's vector to 14 rated properties of its subject (nsubj) or object "
        "(dobj), over ten unshuffled folds of rows sorted by lemma. “By verb” is Spearman's ρ across a row's "
        "centred properties, and “by property” is ρ down each property. Random vectors have the model's width.",
    )
    names = [subject.name for subject in subjects]
    baselines = list(dict.fromkeys(f"random:{subject.dim}" for subject in subjects))
    table, figures = [], []
    for number, role in enumerate(ROLES):
        fit = evaluate(
            db,
            names + baselines,
            targets=IN_LEMMA_ORDER.format(role),
            components=COMPONENTS,
            cv="fold",
            seed=seed,
        )
        runs = list(fit.runs())
        metrics = (run.metrics("item_rho_centered_pooled", "feature_rho_pooled") for run in runs)
        scores = dict(zip(names + baselines, metrics, strict=True))
        for subject in subjects:
            ours, chance = scores[subject.name], scores[f"random:{subject.dim}"]
            theirs = published.PROTO_ROLES.get(subject.in_paper or "", [np.nan] * 4)[2 * number :]
            table.append({"role": role, "space": subject.name, "rows": len(fit.sample.rows)})
            for label, metric, value in (
                ("by verb", "item_rho_centered_pooled", theirs[0]),
                ("by property", "feature_rho_pooled", theirs[1]),
            ):
                table[-1] |= {
                    label: ours[metric],
                    f"{label}: published": value,
                    f"{label}: random": chance[metric],
                }
        properties = [
            row | {"space": name} for name, run in zip(names, runs, strict=False) for row in fit.features([run]).rows()
        ]
        caption = f"Figure {number + 1}. Spearman's ρ for each property of the {role} argument."
        figures += heat_map(
            f"figure-{number + 1}",
            caption,
            pivot(properties, "feature", "space", "rho_pooled"),
            "ρ",
            best_first=True,
        )
    yield Table(
        "table-2",
        "Table 2. Mean Spearman's ρ, with random baselines.",
        Result.of(table),
        _differences(subjects),
    )
    yield from figures


def _differences(subjects: list[Subject]) -> str:
    notes = [
        "The authors map 1,928 and 781 rows. Their Sparse PCA only centres and reorders the properties, so it is "
        "left out; their Figures 1 and 2 appear to keep the old names on the reordered columns, and are not comparable."
    ]
    for subject in subjects:
        if subject.in_paper == "Pythia-70m":
            notes.append("Their Pythia is pythia-70m-deduped at step 3,000.")
        if subject.in_paper in ("Pythia-70m", "GPT2-XL") and subject.spaces[0].space.settings.bos:
            notes.append(f"They use no start token, and {subject.name} has one.")
    return " ".join(dict.fromkeys(notes))


@dataclass(frozen=True)
class Alternation:
    """The paper's second experiment for one space. The properties are in alphabetical order."""

    properties: list[str]
    by_use: list[np.ndarray]  # for each of `USES`, its predictions as (verbs, properties)

    @classmethod
    def of(cls, db: Connection, space: str, training: pa.Table, sentences: pa.Table) -> "Alternation":
        roles = papers_map(db, space, training, COMPONENTS)
        sentences = sentences.sort_by("lemma")
        predicted = roles.predict(db.vectors(space, sentences))[:, np.argsort(roles.features)]
        use, lemma = sentences["use"].to_numpy(), sentences["lemma"].to_numpy()
        has_both = np.isin(lemma, np.intersect1d(*(lemma[use == each] for each in USES)))
        return cls(sorted(roles.features), [predicted[has_both & (use == each)] for each in USES])

    def rescaled_means(self) -> list[np.ndarray]:
        """For each use, after scaling each property to 0..1 over all sentences."""
        everything = np.vstack(self.by_use)
        return [(each.mean(0) - everything.min(0)) / np.ptp(everything, axis=0) for each in self.by_use]

    @property
    def difference(self) -> np.ndarray:
        return (self.by_use[0] - self.by_use[1]).mean(0)

    @cached_property
    def p(self) -> np.ndarray:
        return bonferroni(rank_test(self.by_use, paired=True)[1])


def _alternation_rows(db: Connection, subjects: list[Subject]) -> tuple[pa.Table, pa.Table]:
    """The rows that the map is fitted on, and those that it decodes."""
    return shared_rows(db, TRANSITIVE, subjects), shared_rows(db, "alternation", subjects)


def _alternation(db: Connection, subjects: list[Subject]) -> Iterator[Exhibit]:
    yield Heading(
        "Experiment 2: the causative-inchoative alternation",
        "A map fitted on the subjects of transitive verbs predicts the properties of 50 verbs, each used once "
        "transitively (Tony broke the window) and once intransitively (The window broke). As in the paper, one map "
        "decodes all verbs, also those that it was fitted on.",
    )
    training, sentences = _alternation_rows(db, subjects)
    means, tests, panels = {}, {}, {}
    for subject in subjects:
        found = Alternation.of(db, subject.name, training, sentences)
        for use, ours in zip(USES, found.rescaled_means(), strict=True):
            means[f"{subject.name}, {use}"] = ours
            if theirs := published.ALTERNATION.get(f"{subject.in_paper}/{use}"):
                means[f"{subject.name}, {use}: published"] = theirs
        panels[subject.name] = found.difference, found.p < 0.05
        tests |= {"property": found.properties, subject.name: found.difference, f"{subject.name}: p": found.p}

    grid = Result(pa.table({"property": tests["property"]} | means))
    ours = narrowed(grid, *(column for column in grid.columns if not column.endswith("published")))
    caption = "Figure 3. Mean predictions, rescaled to 0..1 over the test sentences as in the paper."
    yield heat_map("figure-3", caption, ours, "mean prediction")[0]
    differs = (
        f"The authors choose “transitive” verbs by a list of lemmas; here they are the {len(training):,} with an "
        "object in the treebank. Their values for BERT do not appear to be rescaled."
    )
    yield Table("figure-3-data", "The same in figures.", grid, differs)
    caption = "Figure 4. Transitive less intransitive, on the scale of the ratings, 1 to 5, by the paper's method."
    yield Figure("figure-4", caption, partial(charts.bars, tests["property"], panels, "transitive less intransitive"))
    caption = "The same in figures. The paper has no test; this is Wilcoxon's, corrected, with the map as exact."
    yield Table("alternation-tests", caption, Result(pa.table(tests)))


def calibrated(db: Connection, subjects: list[Subject], seed: int) -> Iterator[Exhibit]:
    """The second experiment again, by lexstore's defaults."""
    yield Heading(
        "The alternation, with calibrated tests",
        "The two uses differ in their vectors, so any map finds differences that hold across verbs, even one fitted "
        "on shuffled ratings. Here a ridge map decodes no verb that it has seen, and the 95% interval and p also "
        "count how much the map would change with other training verbs. On the right is the paper's method.",
    )
    training, sentences = _alternation_rows(db, subjects)
    table = []
    for subject in subjects:
        roles = fit_map(db, subject.name, targets=training, seed=seed)
        result = contrast(db, roles, subject.name, sentences, by="use", levels=USES, pair="lemma")
        papers = Alternation.of(db, subject.name, training, sentences)
        rows = result.table.sort_by("feature").to_pylist()
        for row, difference, p in zip(rows, papers.difference, papers.p, strict=True):
            figures = {name: row[name] for name in ("difference", "ci_low", "ci_high", "p")}
            theirs = {"by the paper's map": difference, "Wilcoxon's p": p}
            table.append({"space": subject.name, "property": row["feature"]} | figures | theirs)
    caption = "Transitive less intransitive. Both p are corrected for the 14 properties."
    yield Table("alternation-calibrated", caption, Result.of(table))


def beyond(db: Connection, subjects: list[Subject], seed: int) -> Iterator[Exhibit]:
    yield Heading(
        "Beyond the paper",
        "Folds are drawn by lemma, so that no verb is on both sides. feature_rho takes each fold's training mean "
        "from its predictions, which removes the bias of the pooled figure. Intervals are 95%, and count lemmas.",
    )
    names = [subject.name for subject in subjects]
    table, curves = [], []
    setups = {
        "verb, PLS": {"components": COMPONENTS},
        "verb, ridge": {"method": "ridge"},
        "verb, kernel ridge": {"method": "kernel"},
        "verb and argument, ridge": {"method": "ridge", "key": ["token_id", "arg_id"]},
    }
    for role in ROLES:
        run = partial(map_features, db, targets=RATED.format(role), group="lemma", seed=seed)
        for setup, options in setups.items():
            for name, row in zip(names, run(names, **options).rows(), strict=True):
                figures = {k: row[k] for k in ("rows", "item_rho_centered", "feature_rho", "ci_low", "ci_high")}
                table.append({"role": role, "space": name, "setup": setup} | figures)
        if sweeps := list(dict.fromkeys(filter(None, (subject.every_layer for subject in subjects)))):
            layers = run(sweeps)
            caption = f"Every layer, for the {role} argument, by ridge."
            curves += [
                Figure(f"layers-{role}", caption, layers.plot),
                Table(f"layers-{role}-data", "", layers),
            ]
    for role in ROLES:
        rows = [row for row in table if row["role"] == role]
        caption = f"Other regressors, and the argument's own vector beside the verb's, for the {role} argument."
        yield Figure(f"regressors-{role}", caption, partial(plots.scores, rows, "feature_rho", "setup"))
    yield Table("regressors", "The same in figures.", Result.of(table))
    yield from curves
