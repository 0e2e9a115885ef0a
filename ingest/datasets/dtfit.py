"""DTFit: how typical an object is of a subject and a verb."""

from functools import partial

from ..text.targets import before_end
from .dataset import Dataset, Load, on_github


def _load(load: Load) -> None:
    table = load.commit.table(
        """SELECT SUBJECT AS subject, VERB AS verb, OBJECT AS object, mean_rat AS rating, typicality, sentence
           FROM "$rows" """,
        rows=load.read("SUBJECT", "VERB", "OBJECT", "typicality", "mean_rat", "sentence"),
    )
    corpus = load.corpus_of(table)  # The SUBJECT VERB the OBJECT .
    objects = corpus.locate("sentence", partial(before_end, words=1))
    verbs = corpus.locate("sentence", partial(before_end, words=3))
    load.put_sentences(table, corpus, token_id=objects, verb_id=verbs)


DATASET = Dataset(
    name="dtfit",
    title="the DTFit ratings of triples",
    citation="Vassallo et al. (2018), as used by Pedinotti, Rambelli, Chersoni, Santus, Lenci & Blache "
    "(2021). Did the cat drink the coffee? *SEM.",
    licence="MIT.",
    downloads=[
        on_github(
            "giuliarambelli/transformers_thematic_fit",
            "0f830fac3c8384927356be68ee747d206405ca83",
            "datasets/DTFit/sentences/TypicalityRatings_Triples.sentences",
            "ac5a7b60b5e3b8d9ceb1d1da09c7bdf5e653b57848f355c9936221b9bcda3c8e",
        )
    ],
    files=["TypicalityRatings_Triples.sentences"],
    load=_load,
    tables=["dtfit"],
    has_corpus=True,
)
