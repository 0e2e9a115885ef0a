"""`lexstore ingest ...`"""

from pathlib import Path
from typing import Any

import click

from .. import ingest as api
from ..ingest.datasets import NAMES
from .commands import FILE, Group, choice, command, drop_option, seed_option
from .encodings import columns_option, contexts_option, encoding_option, tokens, types


@command("dataset", replaces=True)
@click.argument("name")
@click.argument("path", type=FILE, required=False)
@encoding_option
@drop_option
def dataset(store: Path | None, **arguments: Any) -> Any:
    """Load a published data set, from PATH or by downloading it.

    NAME is one of: {names}.

    \b
    Example:
      lexstore ingest dataset binder
    """
    return api.ingest_dataset(store, **arguments)


dataset.help = (dataset.help or "").format(names=", ".join(NAMES))


@command("corpus", replaces=True)
@click.argument("name")
@click.argument("files", type=FILE, nargs=-1, required=True)
@encoding_option
@columns_option
@click.option("--words", metavar="ROWS", help="Keep only a draw of sentences that have these words.")
@contexts_option
@seed_option
@drop_option
def corpus(store: Path | None, **arguments: Any) -> Any:
    """Load CoNLL-U, tagged words, or text with a sentence on each line.

    \b
    Example:
      lexstore ingest corpus gum GUM_*.conllu
    """
    return api.ingest_corpus(store, **arguments)


@command("table", replaces=True)
@click.argument("name")
@click.argument("file", type=FILE, nargs=-1, required=True)
@click.option("--sentence", multiple=True, metavar="COL", help="Make a corpus from this column; twice for pairs.")
@click.option("--target", multiple=True, metavar="COL", help="Add the token_id of this column's word or phrase.")
@click.option("--position", multiple=True, metavar="N|COL", help="Add that of the word at this position, from 1.")
@click.option("--span", multiple=True, metavar="COL", help="Add that of the characters START:END, from 0.")
@click.option("--word", metavar="COL", help="Make a corpus from running text with a word in each row.")
@click.option("--document", metavar="COL", help="The column that names each row's text.")
@encoding_option
@click.option("--sheet", help="The sheet of a workbook.")
@click.option("--columns", metavar="A,B", help="Name the columns of a file that has no header.")
@click.option("--header-row", metavar="N|1,2", help="The line of the header, or lines whose names are joined.")
@click.option("--skip-rows", metavar="2,3", help="Leave out these lines.")
@click.option("--all-rows", is_flag=True, help="Keep repeats of the header or of running text, and totals.")
@click.option("--row-names", is_flag=True, help="The header has no name for the first column, as in R.")
@click.option("--separator", help="What separates the cells, where that is ambiguous.")
@click.option("--quoting", is_flag=True, help="Quote marks enclose cells, where that is ambiguous.")
@click.option("--no-quoting", is_flag=True, help="Quote marks are text.")
@click.option("--decimal", type=choice(".", ","), help="The decimal mark, where that is ambiguous.")
@click.option("--text-columns", metavar="A,B", help="Keep these columns as text.")
@click.option("--na-values", metavar="A,B", help="More marks of a missing number.")
@drop_option
def table(store: Path | None, quoting: bool, no_quoting: bool, **arguments: Any) -> Any:
    """Load CSV, TSV, xlsx, Parquet or JSON Lines.

    Several files make one table, with a column `source`.

    \b
    Example:
      lexstore ingest table stimuli stimuli.xlsx --sentence sentence --target verb
      lexstore ingest table provo provo.tsv --word word --document text_id
    """
    if quoting and no_quoting:
        raise click.UsageError("--quoting and --no-quoting contradict each other. Give one of them.")
    if quoting or no_quoting:
        arguments["quoting"] = quoting
    return api.ingest_table(store, **arguments)


@command("view", replaces=True)
@click.argument("name")
@click.argument("query")
def view(store: Path | None, **arguments: Any) -> Any:
    """Save a query under a name.

    \b
    Example:
      lexstore ingest view verbs "FROM tokens WHERE upos = 'VERB'"
    """
    return api.ingest_view(store, **arguments)


@command("vectors", replaces=True)
@click.argument("space")
@click.argument("file", type=FILE)
@click.option("--words", metavar="ROWS", help="Keep only these words. A fastText .bin builds the unseen ones.")
@click.option("--corpus", metavar="NAME", help="FILE holds this corpus's tokens, in HDF5.")
@encoding_option
def vectors(store: Path | None, **arguments: Any) -> Any:
    """Import word2vec, GloVe, fastText or HDF5 vectors.

    \b
    Example:
      lexstore ingest vectors glove glove.6B.300d.txt
    """
    return api.ingest_vectors(store, **arguments)


@command("train", replaces=True)
@click.argument("space")
@click.argument("files", type=FILE, nargs=-1, required=True)
@click.option("--method", type=choice("ppmi", "glove", "sgns", "fasttext"), required=True)
@click.option("--context", type=str.lower, metavar="w2|synf|synt", help="A window of 2, or dependencies in CoNLL-U.")
@click.option("--window", type=int, metavar="N", help="Words to each side. [2, and 10 for glove]")
@click.option("--dim", type=int, metavar="N", help="Dimensions. [300]")
@click.option("--min-count", type=int, metavar="N", help="Leave out rarer words. [by the corpus's size]")
@click.option("--epochs", type=int, metavar="N", help="Passes over the data. [by its size]")
@click.option("--subsample", type=float, metavar="X", help="Thin out words above this frequency. [by its size]")
@click.option(
    "--x-max", type=float, metavar="X", help="The count that gives a pair full weight in glove. [by its size]"
)
@click.option("--threads", type=int, metavar="N", help="With 1, a run repeats exactly. [all cores]")
@encoding_option
@columns_option
@seed_option
def train(store: Path | None, **arguments: Any) -> Any:
    """Train a static model on text or treebanks.

    \b
    Example:
      lexstore ingest train sgns wiki/*.gz --method sgns
    """
    return api.ingest_train(store, **arguments)


ingest = Group(
    "ingest",
    [dataset, corpus, table, view, tokens, types, vectors, train],
    help="Add data or vectors to a store. The first ingest creates it.",
)
