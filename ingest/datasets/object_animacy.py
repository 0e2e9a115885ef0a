"""The EventsAdapt sentences, labelled by whether their object is animate."""

from functools import partial

from ..text.targets import before_end
from .dataset import Dataset, Load, on_github


def _load(load: Load) -> None:
    # An item is a sentence and its reversal, together with those that say the same in synonyms.
    table = load.commit.table(
        """SELECT (TrialType != 'AI' OR Plausibility != 'Plausible')::BIGINT AS label,
                  min(ItemNum) OVER (PARTITION BY coalesce(SynonymPair, -ItemNum)) AS item,
                  Plausibility = 'Plausible' AS plausible, TrialType AS trial_type, Sentence AS sentence
           FROM "$rows" WHERE Voice = 'active' ORDER BY ItemNum, plausible DESC""",
        rows=load.read("ItemNum", "Sentence", "Plausibility", "Voice", "TrialType", "SynonymPair"),
    )
    corpus = load.corpus_of(table)
    load.put_sentences(table, corpus, token_id=corpus.locate("sentence", partial(before_end, words=1)))


DATASET = Dataset(
    name="object-animacy",
    title="the EventsAdapt sentences",
    citation="Kauf, Ivanova, Rambelli, Chersoni, She, Chowdhury, Fedorenko & Lenci (2023). "
    "Event knowledge in large language models.",
    licence="none stated.",
    downloads=[
        on_github(
            "carina-kauf/lm-event-knowledge",
            "ac6fca04224b47498895cc7ee4dc4d8d771666af",
            "analyses/clean_data/clean_EventsAdapt_SentenceSet.csv",
            "d8f068d7b34bb359d27a6abdde2a3f7800811f6bfb1e8c1b832b934d680a68b9",
        )
    ],
    files=["clean_EventsAdapt_SentenceSet.csv"],
    load=_load,
    tables=["object_animacy_task"],
    has_corpus=True,
)
