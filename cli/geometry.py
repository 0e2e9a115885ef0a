"""The commands that describe the shape of a space."""

from pathlib import Path
from typing import Any

import click

from .analyses import analyse, group_option, spaces_argument
from .commands import choice, combine_option, command, key_option, seed_option
from .queries import center_option, standardize_option


@command("similarity", plot=True)
@spaces_argument
@click.argument("rows")
@click.option("--key", multiple=True, required=True, metavar="COL", help="Twice: the two columns to compare.")
@click.option("--against", metavar="COL", help="Give Spearman's rho of the cosine with this rating.")
@click.option("--compare", is_flag=True, help="With --against: test each space against the first.")
@click.option("--by", metavar="COL", help="Give each value's mean cosine, or its rho.")
@group_option
@click.option("--pairwise", is_flag=True, help="For two lists: the mean cosine of all pairs, not that of the means.")
@center_option
@standardize_option
@click.option("--map", metavar="MAP", help="Compare the features that this map decodes.")
@seed_option
@combine_option
def similarity(store: Path | None, **arguments: Any) -> Any:
    """Give the cosine of two keys, or see how it tracks a rating.

    \b
    Examples:
      lexstore similarity glove simlex --key word1 --key word2
      lexstore similarity bert@all pairs --key a_token_id --key b_token_id --against rating --plot layers.png
    """
    return analyse("similarity", store, arguments)


@command("rsa", plot=True)
@spaces_argument
@click.option("--rows", required=True, metavar="ROWS", help="The words or tokens to arrange.")
@click.option("--against", metavar="SPACE", help="The space to compare with. [the rated features]")
@click.option("--features", metavar="A,B|GLOB", help="The columns to compare with. [those that are ratings]")
@click.option("--method", type=choice("spearman", "cka"), help="Spearman's rho of distances, or CKA. [spearman]")
@group_option
@standardize_option
@key_option
@seed_option
@combine_option
def rsa(store: Path | None, **arguments: Any) -> Any:
    """See whether a space arranges rows as ratings or spaces do.

    \b
    Examples:
      lexstore rsa bert_words@all glove --rows binder --plot layers.png
      lexstore rsa bert@all --against gpt2@all --rows verbs --method cka --plot heat.png
    """
    return analyse("rsa", store, arguments)


@command("cluster", plot=True)
@click.argument("space")
@click.argument("rows")
@click.option("--by", metavar="COL", help="Cluster each value's rows apart, such as each lemma's.")
@click.option("-k", type=int, metavar="N", help="How many clusters. [chosen, from 1 to 12]")
@click.option("--gold", metavar="COL", help="The true classes, for the summary's adjusted Rand index.")
@click.option("--show", type=choice("items", "summary"), help="Which table. [items]")
@standardize_option
@key_option
@seed_option
@combine_option
def cluster(store: Path | None, **arguments: Any) -> Any:
    """Find the senses of each word, or groups of words.

    \b
    Example:
      lexstore cluster bert "FROM tokens WHERE lemma IN ('bank', 'run')" --by lemma --show summary
    """
    return analyse("cluster", store, arguments)


@command("project", plot=True, page=True)
@click.argument("space")
@click.argument("rows")
@click.option("--method", type=choice("pca", "tsne"), help="t-SNE takes one layer at a time. [pca]")
@click.option("--axis", metavar="LOW,LOW:HIGH,HIGH", help="Score each row on the line between two sets of words.")
@click.option("--color", metavar="COL", help="The column that colours the picture.")
@standardize_option
@key_option
@seed_option
@combine_option
def project(store: Path | None, **arguments: Any) -> Any:
    """Lay rows out in two dimensions, or along an axis.

    \b
    Examples:
      lexstore project bert@all "FROM tokens WHERE upos = 'VERB'" --color lemma --plot verbs.html
      lexstore project glove animals --axis small,tiny:large,huge
    """
    return analyse("project", store, arguments)


GEOMETRY = (similarity, rsa, cluster, project)
