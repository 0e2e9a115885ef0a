"""The commands that predict ratings and classes from stored vectors."""

from pathlib import Path
from typing import Any

import click

from .commands import (
    FILE,
    Command,
    choice,
    combine_option,
    command,
    given,
    key_option,
    options,
    seed_option,
    store_of,
    store_option,
)
from .outlets import show

spaces_argument = click.argument("spaces", nargs=-1, required=True, metavar="SPACE...")
task_option = click.option(
    "--task", required=True, metavar="ROWS", help="Rows with a label, and a task if there are many."
)
group_option = click.option(
    "--group", metavar="COL|none", help="What makes rows related. [a shared word, item, or labelled sentence]"
)
penalty_option = click.option(
    "--c", type=float, metavar="C", help="Fix the probe's penalty; a smaller C is a stronger one. [chosen in each fold]"
)
fold_options = options(
    click.option(
        "--cv",
        metavar="N|COL",
        help="A number of folds, loo, a test share, or a column. [split if there is one, else 10]",
    ),
    group_option,
    seed_option,
)


def analyse(function: str, store: Path | None, arguments: dict[str, Any]) -> Any:
    from .. import analysis, query

    return getattr(analysis, function)(query.connect(store), **arguments)


@command("map", plot=True, replaces=True)
@spaces_argument
@click.option("--targets", required=True, metavar="ROWS", help="Rows with a key and numeric features.")
@click.option("--features", metavar="A,B|GLOB", help="The columns to predict. [those that are ratings]")
@click.option("--covariates", metavar="A,B", help="Columns that enter unpenalised. Gives what the space adds to them.")
@click.option("--method", type=str.lower, metavar="NAME", help="The regressor, such as pls, kernel or mlp. [ridge]")
@click.option("--components", metavar="N", help="Use pls, with 30, 10,30 or 10..100:10. [chosen in each fold]")
@click.option("--reduce", type=choice("sparse-pca"), help="Predict components of the features.")
@fold_options
@click.option("--by", metavar="COL", help="Score each value of this column apart.")
@click.option("--show", type=choice("summary", "features", "items"), help="Which table. [summary]")
@click.option(
    "--metric", metavar="COL", help="The column that gets an interval, a test and a plot. [feature_rho, or mean_ap]"
)
@click.option("--compare", is_flag=True, help="Test each space against the first.")
@click.option("--save", metavar="MAP", help="Also fit on all rows, and keep the map.")
@key_option
@combine_option
def map_features(store: Path | None, **arguments: Any) -> Any:
    """Predict rated features from vectors, and score held-out rows.

    \b
    Examples:
      lexstore map glove random --targets binder --cv loo
      lexstore map bert@all --targets "FROM proto_roles WHERE role = 'nsubj'" --plot layers.png
    """
    return analyse("map_features", store, arguments)


@command("decode", plot=True)
@click.argument("map")
@click.argument("space", required=False)
@click.argument("rows", required=False)
@click.option("--text", metavar="SENTENCE", help="Encode this sentence, in place of SPACE and ROWS.")
@click.option("--top", type=int, metavar="N", help="List each row's highest features. [all as columns; 5 with --text]")
@click.option("--model", metavar="FOLDER", help="For --text: the model's folder, if it has moved.")
@click.option("--trust-remote-code", is_flag=True, help="For --text: run code that comes with the model.")
@key_option
@combine_option
def decode(
    store: Path | None, trust_remote_code: bool, text: str | None = None, model: str | None = None, **arguments: Any
) -> Any:
    """Apply a saved map to any words or tokens.

    \b
    Examples:
      lexstore decode senses bert "FROM tokens WHERE lemma = 'bank'" --top 5
      lexstore decode senses --text "The bank was steep."
    """
    if (text is None) != ("rows" in arguments) or (text is not None and "space" in arguments):
        raise click.UsageError("Give either SPACE and ROWS, or --text.")
    if text is None and (model or trust_remote_code):
        raise click.UsageError("--model and --trust-remote-code go with --text.")
    if text is None:
        return analyse("decode", store, arguments)
    from .sentence import decode_text

    top = arguments.get("top", 5)
    return decode_text(store, arguments["map"], text, top=top, model=model, trust_remote_code=trust_remote_code)


@command("contrast", plot=True)
@click.argument("map")
@click.argument("space")
@click.argument("rows")
@click.option("--by", required=True, metavar="COL", help="The column that names the groups.")
@click.option("--levels", metavar="A,B", help="The two groups to compare. The difference is A less B.")
@click.option("--pair", metavar="COL", help="Rows with the same value here are a pair.")
@group_option
@key_option
@combine_option
def contrast(store: Path | None, **arguments: Any) -> Any:
    """Compare the decoded features of groups of rows.

    \b
    Example:
      lexstore contrast roles bert alternation --by use --levels transitive,intransitive --pair lemma
    """
    return analyse("contrast", store, arguments)


@command("probe", plot=True)
@spaces_argument
@task_option
@fold_options
@penalty_option
@click.option("--control", is_flag=True, help="Also fit random labels, and give the selectivity.")
@click.option("--show", type=choice("summary", "items"), help="Which table. [summary]")
@key_option
@combine_option
def probe(store: Path | None, **arguments: Any) -> Any:
    """Classify rows by logistic regression on their vectors.

    \b
    Example:
      lexstore probe glove random --task verbnet_tasks
    """
    return analyse("probe", store, arguments)


@command("explain", plot=True)
@click.argument("map")
@click.argument("space")
@task_option
@fold_options
@penalty_option
@click.option("--top", type=int, metavar="N", help="How many features describe a task. [20]")
@click.option("--rank", type=choice("pattern", "weight"), help="How features are ranked. [pattern]")
@click.option("--positive", metavar="LABEL", help="The class to describe. [the larger label]")
@click.option("--show", type=choice("tasks", "items", "tests"), help="Which table. [tasks]")
@key_option
@combine_option
def explain(store: Path | None, **arguments: Any) -> Any:
    """Explain a probe by the features that a map decodes.

    \b
    Example:
      lexstore explain senses glove --task verbnet_tasks
    """
    return analyse("explain", store, arguments)


@click.command(cls=Command)
@click.argument("paper", type=choice("proietti", "chersoni"))
@spaces_argument
@click.option("-o", "--output", "folder", type=FILE, required=True, metavar="FOLDER", help="Where the report goes.")
@seed_option
@click.option("--format", type=choice("table", "csv", "tsv", "json"), default="table", help="How to print the summary.")
@store_option
def study(store: Path | None, format: str, **arguments: Any) -> None:
    """Run every experiment of a paper, and write a report.

    \b
    Example:
      lexstore study proietti bert gpt2 -o report
    """
    show(analyse("study", store_of(store), given(arguments)), format)


ANALYSES = (map_features, decode, contrast, probe, explain, study)
