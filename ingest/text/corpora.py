"""`ingest corpus`: CoNLL-U, text with a sentence on each line, or a draw from running text."""

from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

from ...query.connection import Rows
from ...query.results import Result
from ...store.catalog import Store
from ...store.commit import check_name, committing
from ...store.reporting import Advance, progress
from ..contexts import draw_contexts
from ..encoding.word_types import report_absent, words_in
from ..readers.conllu import is_conllu, read_conllu
from ..readers.files import lines
from ..readers.running_text import Files, paths_of, total_bytes
from ..readers.sentences import Sentence, check_limits, cut, in_batches
from .numbering import Sources, add_corpus


def ingest_corpus(
    store: Store,
    name: str,
    files: Files,
    *,
    words: Rows = None,
    contexts: int = 1000,
    seed: int = 0,
    replace: bool = False,
    drop_vectors: bool = False,
) -> Result:
    """Load sentences and their tokens.

    With `words`, the files are running text, and only the sentences that `ingest_types` would draw are
    kept. A replacement keeps the ids and vectors of sentences that have not changed; to lose the
    vectors of others it needs `drop_vectors`.
    """
    paths = paths_of(files)
    size = total_bytes(paths)
    check_name(store, "corpus", name, replace)
    drawn = None if words is None else _drawn(paths, words_in(store, words), contexts, seed)
    with progress("Reading", size) as advance, committing(store) as commit:
        sources = drawn if drawn is not None else ((path.name, in_batches(_sentences(path, advance))) for path in paths)
        ids = add_corpus(commit, name, sources, replace=replace, drop_vectors=drop_vectors)
    return Result.of([{"corpus": name, "sentences": len(ids.sentence_id), "tokens": ids.tokens}])


def _drawn(paths: list[Path], words: list[str], contexts: int, seed: int) -> Sources:
    draw = draw_contexts(paths, words, contexts, seed)
    report_absent(words, draw)
    by_source = groupby(zip(draw.sources, draw.sentences, strict=True), lambda pair: pair[0])
    return [(source, in_batches([sentence for _, sentence in pairs])) for source, pairs in by_source]


def _sentences(path: Path, advance: Advance) -> Iterator[Sentence]:
    if is_conllu(path):
        yield from read_conllu(path, advance)
        return
    for number, line in lines(path, advance):
        if text := line.strip():
            yield check_limits(cut(text), path, number)
