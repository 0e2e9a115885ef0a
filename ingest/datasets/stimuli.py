"""Sets of experimental sentences. Each gives a corpus, and a table that points at a word in each sentence."""

import pyarrow as pa

from ..readers.tables import read_table
from ..text.targets import Positions, SentenceRows
from .dataset import Dataset, Load, on_github

SPLITS = ("train", "test")


def _put(load: Load, table: pa.Table, sentences: SentenceRows, **targets: Positions) -> None:
    """Add the corpus, and the set's table with the ids in front."""
    ids = sentences.add_to(
        load.commit, load.dataset.name, replace=load.replace, drop_vectors=load.drop_vectors, **targets
    )
    columns = {name: ids[name] for name in [*targets, "sentence_id"]}
    load.put(load.dataset.tables[0], rows=pa.table(columns | table.to_pydict()))


def _sentences(load: Load, table: pa.Table) -> SentenceRows:
    return SentenceRows({load.file().name: table["sentence"].to_pylist()})


def _before_end(sentences: SentenceRows, words: int) -> Positions:
    """The word that stands this many before each sentence's full stop."""
    return sentences.at([len(sentence.forms) - words for sentence in sentences.rows])


def _load_object_animacy(load: Load) -> None:
    # An item is a sentence and its reversal, together with those that say the same in synonyms.
    table = load.commit.table(
        """SELECT (TrialType != 'AI' OR Plausibility != 'Plausible')::BIGINT AS label,
                  min(ItemNum) OVER (PARTITION BY coalesce(SynonymPair, -ItemNum)) AS item,
                  Plausibility = 'Plausible' AS plausible, TrialType AS trial_type, Sentence AS sentence
           FROM "$rows" WHERE Voice = 'active' ORDER BY ItemNum, plausible DESC""",
        rows=load.read("ItemNum", "Sentence", "Plausibility", "Voice", "TrialType", "SynonymPair"),
    )
    sentences = _sentences(load, table)
    _put(load, table, sentences, token_id=_before_end(sentences, 1))


def _load_causative(load: Load) -> None:
    parts = {split: read_table(load.file(f"{split}.csv"), columns="sentence,label") for split in SPLITS}
    table = pa.concat_tables(part.append_column("split", [[split] * len(part)]) for split, part in parts.items())
    sentences = SentenceRows({f"{split}.csv": part["sentence"].to_pylist() for split, part in parts.items()})
    positions = sentences.at([3] * len(table))  # the NOUN VERB the NOUN
    verbs = [sentence.forms[2] for sentence in sentences.rows]
    _put(load, table.append_column("verb", [verbs]), sentences, token_id=positions)


def _load_alternation(load: Load) -> None:
    table = load.commit.table(
        """SELECT Lemma AS lemma,
                  CASE "Use" WHEN 'tr' THEN 'transitive' WHEN 'intr' THEN 'intransitive' END AS "use",
                  "Token.Form" AS form, "Sent." AS sentence FROM "$rows" """,
        rows=load.read("Sent.", "Lemma", "Use", "Token.Form"),
    )
    sentences = _sentences(load, table)
    # The file's own Token.id follows another way of cutting words.
    _put(load, table, sentences, token_id=sentences.find(table["form"].to_pylist()))


def _load_dtfit(load: Load) -> None:
    table = load.commit.table(
        """SELECT SUBJECT AS subject, VERB AS verb, OBJECT AS object, mean_rat AS rating, typicality, sentence
           FROM "$rows" """,
        rows=load.read("SUBJECT", "VERB", "OBJECT", "typicality", "mean_rat", "sentence"),
    )
    sentences = _sentences(load, table)  # The SUBJECT VERB the OBJECT .
    _put(load, table, sentences, token_id=_before_end(sentences, 1), verb_id=_before_end(sentences, 3))


OBJECT_ANIMACY = Dataset(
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
    load=_load_object_animacy,
    tables=["object_animacy_task"],
    has_corpus=True,
)

CAUSATIVE = Dataset(
    name="causative",
    title="Klafka and Ettinger's verb_causative task",
    citation="Klafka & Ettinger (2020), github.com/jklafka/context-probes.",
    licence="none stated.",
    downloads=[
        on_github(
            "jklafka/context-probes",
            "70348ccb872e6058d229c50261a10aaa9fc53ee2",
            f"data/targeted_tasks/verb_causative/{name}",
            checksum,
        )
        for name, checksum in (
            ("train.csv", "d9d573571efc6b6d0f34c83520ed56da1cf2311f7ef9d87e33387ac0fca82225"),
            ("test.csv", "c4313deb2d27c69e5f4e517fde197061c7c3a55d47b2caf9f2111b01bdd60e94"),
        )
    ],
    files=["train.csv", "test.csv"],
    folder="verb_causative",
    load=_load_causative,
    tables=["causative_task"],
    has_corpus=True,
)

ALTERNATION = Dataset(
    name="alternation",
    title="the sentence pairs of Proietti et al.",
    citation="Proietti, Lebani & Lenci (2024). On the proto-role properties inferred by transformer "
    "language models. Lingue e linguaggio 1/2024. doi:10.1418/113930",
    licence="none stated.",
    downloads=[
        on_github(
            "aittam9/PaperLeL",
            "dc7c1b69cf2ee392d0d884f99084fe906eb52640",
            "Data/df_50_causative_alt.csv",
            "ac790469237dbc6020300dd1721cfc2e16a5148c7114d0e50dd8e064dd5644e6",
        )
    ],
    files=["df_50_causative_alt.csv"],
    load=_load_alternation,
    tables=["alternation"],
    has_corpus=True,
)

DTFIT = Dataset(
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
    load=_load_dtfit,
    tables=["dtfit"],
    has_corpus=True,
)
