"""`ingest tokens`: a vector for each chosen token, in each chosen layer."""

from collections.abc import Sequence
from pathlib import Path

from ...query.connection import Rows, connect, several
from ...query.keys import Key
from ...query.results import Result
from ...store.actions import recorded
from ...store.catalog import Store
from ...store.errors import LexstoreError
from ...store.provenance import Settings
from ...store.snapshot import Snapshot
from ...store.spaces import growing, space_to_grow
from .narrowing import Dtype
from .recipe import Options, Pool, Precision, recipe_in
from .runs import announce, planned, run_jobs
from .token_plan import TokenPlan, asked_tokens


@recorded
def ingest_tokens(
    store: Store,
    space: str,
    *,
    model: str | Path,
    corpus: str | Sequence[str] = (),
    rows: Rows = None,
    key: Key = None,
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
    """
    options = Options(layers, pool, revision, no_bos, device, precision, dtype, cluster, trust_remote_code)
    db = connect(store)
    corpora = several(corpus)
    asked = asked_tokens(db, corpora, rows, key)
    recipe = recipe_in(db, space, model, options, replace=replace)
    wanted = recipe.space(db, space, "token", Settings())
    if dry_run:
        plan = TokenPlan(Snapshot(db), corpora, asked, space_to_grow(db, wanted, replace=replace))
        counts = {"to_encode": plan.tokens, "reused": plan.reused, "sentences": plan.sentences}
        return planned(space, recipe, plan.tokens, counts)
    with growing(db, wanted, replace=replace) as writer:
        plan = TokenPlan(Snapshot(db), corpora, asked, writer.base)
        announce(writer.folder, recipe, plan.tokens, "tokens", plan.sentences)
        tally = run_jobs(plan, recipe, writer)
        if writer.is_empty:
            raise LexstoreError("the rows name no tokens, so there is nothing to encode.")
    counts = {"encoded": tally.targets - tally.without_pieces, "reused": plan.reused}
    return Result.of([{"space": space, **counts, "without_pieces": tally.without_pieces, **tally.cells()}])
