"""The ingests that run a language model."""

from pathlib import Path
from typing import Any

import click

from .. import ingest as api
from .commands import FILE, Several, choice, command, options, seed_option

contexts_option = click.option("--contexts", type=int, metavar="N", help="Sentences to draw for each word. [1000]")
encoding_option = click.option(
    "--encoding", metavar="E", help="The encoding of text that is not UTF-8, such as cp1252."
)
columns_option = click.option(
    "--columns", metavar="A,B", help="For a word on each line, such as form,xpos,ner; `text` for plain text."
)
POOLS = choice("mean", "first", "last", "max")
DTYPES = choice("float16", "float32")
model_options = options(
    click.option("--layers", metavar="LAYERS", help="Which to keep: all, -1 or 0,6,9..12. [all]"),
    click.option("--revision", help="A branch, tag or commit of a model on the hub."),
    click.option("--no-bos", is_flag=True, help="Give a causal model no start token."),
    click.option("--device", help="cpu, mps, cuda, cuda:1, or several: cuda:0,cuda:1. [the best there is]"),
    click.option("--cluster", metavar="ADDRESS", help="Encode on the workers of this Dask scheduler."),
    click.option("--precision", type=choice("auto", "float32", "float16", "bfloat16"), help="To compute in. [auto]"),
    click.option("--trust-remote-code", is_flag=True, help="Run code that comes with the model."),
    click.option("--dry-run", is_flag=True, help="Print the plan, and write nothing."),
)


@command("tokens", replaces=True)
@click.argument("space")
@click.option("--model", required=True, help="A Hugging Face name, a model's folder, or ELMo's folder.")
@click.option("--corpus", cls=Several, metavar="NAME...", help="Encode every token of these corpora.")
@click.option("--rows", metavar="ROWS", help="Encode the tokens that these rows name.")
@click.option("--key", cls=Several, metavar="COL...", help="The columns of ROWS with token ids. [token_id]")
@click.option("--context", type=choice("sentence", "document"), help="What the model reads around a word. [sentence]")
@click.option("--surprisal", is_flag=True, help="Also fill `surprisals`, in bits; --layers none keeps only that.")
@click.option("--pool", type=POOLS, help="How pieces make a word. [mean]")
@click.option("--dtype", type=DTYPES, help="To store in. [float16]")
@model_options
def tokens(store: Path | None, **arguments: Any) -> Any:
    """Encode tokens in their sentences or documents. Run it again to add more, or to resume.

    \b
    Examples:
      lexstore ingest tokens bert --model google-bert/bert-large-uncased --corpus ewt
      lexstore ingest tokens gpt2 --model openai-community/gpt2 --corpus provo --context document --surprisal
    """
    return api.ingest_tokens(store, **arguments)


@command("types", replaces=True)
@click.argument("space")
@click.argument("files", type=FILE, nargs=-1)
@click.option("--model", help="A Hugging Face name, a model's folder, or ELMo's folder.")
@click.option("--words", metavar="ROWS", help="The words or phrases to encode.")
@click.option("--frame", multiple=True, metavar="TEXT", help="A sentence with {} for the word. [some English ones]")
@contexts_option
@seed_option
@encoding_option
@columns_option
@click.option("--from", "from_space", metavar="TOKEN_SPACE", help="Average stored vectors, with no model.")
@click.option("--rows", metavar="ROWS", help="For --from: rows with word and token_id.")
@click.option("--pool", type=POOLS, help="How pieces make a word; by default their mean.")
@click.option("--dtype", type=DTYPES, help="To store in; by default float16, and float32 with --from.")
@model_options
def types(store: Path | None, **arguments: Any) -> Any:
    """Make a vector for each word: its mean over frames, over contexts drawn from FILES, or over stored tokens.

    \b
    Examples:
      lexstore ingest types bert_words --model google-bert/bert-large-uncased --words binder
      lexstore ingest types bert_wiki --model google-bert/bert-large-uncased --words binder wiki/*.gz
      lexstore ingest types lemmas --from bert --rows "SELECT lemma AS word, token_id FROM tokens"
    """
    return api.ingest_types(store, **arguments)
