"""Stores that several benchmarks read. Each is built once in a run."""

from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

from lexstore.analysis.studies import chersoni, proietti
from lexstore.ingest import ingest_dataset, ingest_tokens, ingest_vectors
from lexstore.query import Connection, connect

from .harness import data

DISTILBERT = "distilbert/distilbert-base-uncased"

_folder = TemporaryDirectory()


@cache
def papers() -> Connection:
    """Both papers' data sets, DistilBERT's last layer for the proto-roles, and 300-d static vectors."""
    store = Path(_folder.name, "papers.lex")
    for name in (*proietti.DATASETS, *chersoni.DATASETS):
        ingest_dataset(store, name, data(name))
    ingest_tokens(store, "distilbert", model=DISTILBERT, rows="proietti_tokens", layers=-1)
    ingest_vectors(store, "spacy", data("vectors/spacy-lg-subset.bin"))
    return connect(store)
