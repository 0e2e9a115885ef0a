"""From files to vectors, for each of the static models."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from tempfile import TemporaryFile

import numpy as np

from ...store.errors import LexstoreError, listing, require
from ...store.reporting import log
from ..readers.arrays import Indices
from ..readers.corpus_file import CorpusFile
from .corpus import Corpus, DependencyCorpus, Vectors, WindowCorpus
from .settings import Training

FINAL_SIGMA = re.compile(r"(?<=\w)σ\b(?!['’])")  # folding has made it σ, which no Greek word ends in


@dataclass(frozen=True)
class Trained:
    words: list[str]  # most frequent first
    counts: Indices  # (words,) occurrences in the corpus
    vectors: Vectors  # (words, dim) float32
    settings: Training  # with the defaults for this corpus


def library(settings: Training) -> str:
    """The package that does the arithmetic."""
    if settings.method == "ppmi":
        return "scipy"
    return "gensim" if settings.method != "glove" and settings.uses_window else "numba"


def train(files: Sequence[CorpusFile], settings: Training) -> Trained:
    """Train on the files. A word that met no context has learnt nothing, and is left out."""
    require(library(settings), "ingest")
    with TemporaryFile() as spool:
        kind = WindowCorpus if settings.uses_window else DependencyCorpus
        corpus = kind(files, settings, spool)
        settings = corpus.settings
        words = [FINAL_SIGMA.sub("ς", word) for word in corpus.words.entries]
        log.info("%s words occur %s times or more.", f"{len(words):,}", settings.min_count)
        vectors = _vectors(corpus, settings)
        kept = corpus.paired & vectors.any(axis=1)
    if not kept.any():
        raise LexstoreError("no word has a context. Give running text, with whole sentences on each line.")
    if not np.isfinite(vectors).all():
        raise LexstoreError("training diverged. Try again with fewer --threads.")
    if lost := list(compress(words, ~kept)):
        log.warning("No vector for want of contexts: %s.", listing(lost))
    return Trained(list(compress(words, kept)), corpus.words.counts[kept], vectors[kept], settings)


def _vectors(corpus: Corpus, settings: Training) -> Vectors:
    if settings.method == "ppmi":
        from .ppmi import train_ppmi

        return train_ppmi(corpus, settings)
    if settings.method == "glove":
        from .glove import train_glove

        return train_glove(corpus, settings)
    if isinstance(corpus, DependencyCorpus):
        from .sgns import train_sgns

        return train_sgns(corpus, settings)
    from .gensim_models import train_with_gensim

    return train_with_gensim(corpus, settings)
