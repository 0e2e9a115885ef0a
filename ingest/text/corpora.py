"""`ingest corpus`: a treebank, tagged words, text with a sentence on each line, or a draw from running text."""

from collections.abc import Iterator, Sequence
from dataclasses import replace as changed

from ...query.connection import Rows
from ...query.results import Result
from ...store.actions import recorded
from ...store.catalog import Store
from ...store.commit import check_name, committing
from ...store.reporting import Advance, progress
from ..contexts import Draw, draw_contexts
from ..encoding.word_types import report_absent, words_in
from ..readers.conllu import read_conllu
from ..readers.corpus_file import CorpusFile, corpus_files
from ..readers.files import Files, check_distinct, lines, paths_of, total_bytes
from ..readers.sentences import Batch, Sentence, check_limits, cut, in_batches
from .numbering import add_corpus, by_source


@recorded
def ingest_corpus(
    store: Store,
    name: str,
    files: Files,
    *,
    encoding: str | None = None,
    columns: Sequence[str] | str | None = None,
    words: Rows = None,
    contexts: int = 1000,
    seed: int = 0,
    replace: bool = False,
    drop_vectors: bool = False,
) -> Result:
    """Load sentences and their tokens.

    `encoding` is that of text which is not UTF-8. `columns` names the columns of a file with a word on each
    line, such as `"form,xpos,ner"`, or is `"text"` for plain text; most files show which they are.

    With `words`, the files are running text, and only the sentences that `ingest_types` would draw are
    kept. A replacement keeps the ids and vectors of sentences that have not changed; to lose the
    vectors of others it needs `drop_vectors`.
    """
    paths = paths_of(files)
    check_distinct(paths)
    check_name(store, "corpus", name, replace)
    drawn = None
    if words is not None:
        asked = words_in(store, words)
        draw = draw_contexts(paths, asked, contexts, seed, encoding=encoding, columns=columns)
        report_absent(asked, draw)
        drawn = by_source(_apart(draw))
    with progress("Reading", total_bytes(paths)) as advance, committing(store) as commit:
        sources = drawn or [(file.source, _batches(file, advance)) for file in corpus_files(paths, encoding, columns)]
        ids = add_corpus(commit, name, sources, replace=replace, drop_vectors=drop_vectors)
    return Result.of([{"corpus": name, "sentences": len(ids.sentence_id), "tokens": ids.tokens}])


def _apart(draw: Draw) -> Iterator[tuple[str, Sentence]]:
    """Drawn sentences were no neighbours in the text, so each is a document of its own."""
    for number, (source, sentence) in enumerate(zip(draw.sources, draw.sentences, strict=True), 1):
        yield source, changed(sentence, document=f"{sentence.document or source}#{number}")


def _batches(file: CorpusFile, advance: Advance) -> Iterator[Batch]:
    if not file.is_plain:
        return read_conllu(file, advance)
    texts = ((number, line.strip()) for number, line in lines(file.path, advance, file.encoding))
    return in_batches(check_limits(cut(text), file.path, number) for number, text in texts if text)
