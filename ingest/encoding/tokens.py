"""`ingest tokens`: a vector for each chosen token, in each chosen layer, and its surprisal."""

from collections.abc import Sequence
from dataclasses import replace as changed
from pathlib import Path

import pyarrow as pa

from ...query.connection import Rows, connect, several
from ...query.keys import Key
from ...query.results import Result, table_of
from ...store.actions import recorded
from ...store.catalog import Store
from ...store.errors import LexstoreError, counted
from ...store.provenance import Settings
from ...store.reporting import log
from ...store.snapshot import Snapshot
from ...store.spaces import growing, space_to_grow
from ...store.surprisals import check_not_hidden
from ...store.vectors import StoredSpace
from .document_plan import DocumentPlan
from .narrowing import Dtype
from .recipe import Context, Options, Pool, Precision, Recipe, existing, recipe_in
from .runs import announce, planned, run_jobs
from .sentence_plan import SentencePlan
from .token_plan import Lacking, asked_tokens


@recorded
def ingest_tokens(
    store: Store,
    space: str,
    *,
    model: str | Path,
    corpus: str | Sequence[str] = (),
    rows: Rows = None,
    key: Key = None,
    context: Context = "sentence",
    surprisal: bool = False,
    layers: str | int = "all",
    pool: Pool = "mean",
    revision: str | None = None,
    no_bos: bool = False,
    device: str = "auto",
    precision: Precision = "auto",
    dtype: Dtype = "float16",
    cluster: str | None = None,
    trust_remote_code: bool = False,
    replace: bool = False,
    dry_run: bool = False,
) -> Result:
    """Encode the tokens of corpora, or those that `rows` names, into a token space.

    It encodes only what the space lacks, so calling it again grows a space, resumes a killed run,
    or rebuilds damaged segments. The model computes in `precision`, and the vectors are stored as `dtype`.

    `context` is how much the model reads around a token. With `surprisal`, every token of the space gets a row in
    the catalog's `surprisals`, now and in later calls; `layers="none"` makes a space with only that.
    """
    options = Options(
        layers=layers,
        pool=pool,
        revision=revision,
        no_bos=no_bos,
        device=str(device),
        precision=precision,
        dtype=dtype,
        cluster=cluster,
        trust_remote_code=trust_remote_code,
        context=context,
        surprisal=surprisal,
    )
    db = connect(store)
    corpora = several(corpus)
    asked = asked_tokens(db, corpora, rows, key)
    recipe = recipe_in(db, space, model, options, replace=replace)
    if not recipe.layers and not replace and (extended := existing(db, space, replace=False)):
        recipe = changed(recipe, layers=extended.layers)  # so it only gains surprisal, and loses no layer
    wanted = recipe.space(db, space, "token", Settings())
    if dry_run:
        recipe, lacking, plan = _plan(Snapshot(db), recipe, corpora, asked, space_to_grow(db, wanted, replace=replace))
        counts = {"to_encode": lacking.new, **_counts(lacking, recipe), "sentences": plan.sentences}
        return planned(space, recipe, lacking.new, counts)
    with growing(db, wanted, replace=replace) as writer:
        snapshot = Snapshot(db)
        writer.read_from(snapshot)
        recipe, lacking, plan = _plan(snapshot, recipe, corpora, asked, writer.base)
        announce(writer.folder, recipe, lacking.new, "token", plan.sentences)
        if lacking.surprisals:
            log.info(f"Computing the surprisal of {lacking.surprisals:,} tokens")
        if isinstance(plan, DocumentPlan) and plan.documents:  # one where many were meant shows that none is marked
            log.info(f"Reading them in {counted(plan.documents, 'document')}")
        tally = run_jobs(plan, recipe if lacking.new else changed(recipe, layers=()), writer)
        if writer.is_empty:
            raise LexstoreError("the rows name no tokens, so there is nothing to encode.")
    counts = {"encoded": lacking.new - tally.without_pieces, **_counts(lacking, recipe)}
    row = {"space": space, **counts, "without_pieces": tally.without_pieces, **tally.cells()}
    return Result(table_of([row]), brief=[name for name in row if name != "load_seconds"])


def _plan(
    snapshot: Snapshot, recipe: Recipe, corpora: Sequence[str], asked: pa.Table, base: StoredSpace | None
) -> tuple[Recipe, Lacking, SentencePlan | DocumentPlan]:
    """The work to do, and the recipe for it, which has surprisal if the space has."""
    if base and base.space.made_with.surprisal:
        recipe = changed(recipe, options=changed(recipe.options, surprisal=True))
    if recipe.options.surprisal:
        check_not_hidden(snapshot)
    elif not recipe.layers:
        raise LexstoreError("with --layers none there is nothing to keep. Add --surprisal, or name some layers.")
    lacking = Lacking(snapshot, corpora, asked, base, surprisal=recipe.options.surprisal)
    plan = DocumentPlan(lacking) if recipe.options.context == "document" else SentencePlan(lacking)
    return recipe, lacking, plan


def _counts(lacking: Lacking, recipe: Recipe) -> dict[str, int]:
    counts = {"reused": lacking.reused}
    if recipe.options.surprisal:
        counts["surprisals"] = lacking.surprisals
    return counts
