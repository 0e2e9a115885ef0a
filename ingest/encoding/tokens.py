"""`ingest tokens`: a vector for each chosen token, in each chosen layer."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ...query.connection import Rows, connect, several
from ...query.keys import Key
from ...query.results import Result
from ...store.catalog import Store
from ...store.errors import LexstoreError
from ...store.reporting import log, size_text
from ...store.snapshot import Snapshot
from ...store.spaces import check_room, continued, growing
from .job_runner import run_jobs
from .recipe import Options, Recipe, existing, recipe_for
from .token_plan import TokenPlan, asked_tokens


def ingest_tokens(
    store: Store,
    space: str,
    *,
    model: str | Path,
    corpus: str | Sequence[str] = (),
    rows: Rows = None,
    key: Key = None,
    replace: bool = False,
    dry_run: bool = False,
    **options: Any,
) -> Result:
    """Encode the tokens of corpora, or those that `rows` names, into a token space.

    It encodes only what the space lacks, so calling it again grows a space, resumes a killed run,
    or rebuilds damaged segments. `options` are the fields of `Options`, such as `layers` and `pool`.
    """
    db, corpora = connect(store), several(corpus)
    asked = asked_tokens(db, corpora, rows, key)
    recipe = recipe_for(model, Options(**options), existing(db, space, replace=replace))
    wanted = recipe.space(db, space, "token")
    if dry_run:
        plan = TokenPlan(Snapshot(db), corpora, asked, continued(db, wanted, replace=replace))
        counts = {"to_encode": plan.tokens, "reused": plan.reused, "sentences": plan.sentences}
        return planned(space, recipe, plan.tokens, counts)
    with growing(db, wanted, replace=replace) as writer:
        plan = TokenPlan(Snapshot(db), corpora, asked, writer.base)
        announce(writer.folder, recipe, plan.tokens, "tokens", plan.sentences)
        tally = run_jobs(plan.next_job, plan.size, recipe, writer)
        if writer.is_empty:
            raise LexstoreError("the rows name no tokens, so there is nothing to encode.")
    counts = {"encoded": tally.targets - tally.without_pieces, "reused": plan.reused}
    return Result.of([{"space": space, **counts, "without_pieces": tally.without_pieces, **tally.cells()}])


def planned(space: str, recipe: Recipe, vectors: int, counts: dict[str, int]) -> Result:
    """What a dry run prints."""
    model = {
        "model": recipe.name,
        "revision": recipe.revision,
        "layers": list(recipe.layers),
        "dim": recipe.dim,
    }
    size = vectors * recipe.bytes_per_vector
    return Result.of([{"space": space, **model, **counts, "bytes": size, "size": size_text(size)}])


def announce(folder: Path, recipe: Recipe, vectors: int, unit: str, sentences: int) -> None:
    """Give a job's size, and refuse it if the disk cannot hold it."""
    if vectors:
        size = vectors * recipe.bytes_per_vector
        log.info(
            f"Encoding {vectors:,} {unit} in {sentences:,} sentences, {len(recipe.layers)} layer(s) "
            f"of {recipe.dim:,} dimensions: {size_text(size)} on disk"
        )
        check_room(folder, size)
