"""Klafka and Ettinger's sentences, labelled by whether their verb has the causative alternation."""

from functools import partial

import pyarrow as pa

from ..readers.table_file import TableFile
from ..readers.tables import read_table
from ..text.table_corpus import TableCorpus
from ..text.table_rows import TableRows
from ..text.targets import at_position
from .dataset import Dataset, Load, on_github


def _load(load: Load) -> None:
    parts = {}
    for split in "train", "test":
        part = read_table(TableFile(load.file(f"{split}.csv"), load.encoding, columns=["sentence", "label"]))
        parts[f"{split}.csv"] = part.append_column("split", pa.repeat(split, len(part)))
    table = pa.concat_tables(parts.values())
    sources = {name: len(part) for name, part in parts.items()}
    corpus = TableCorpus(TableRows(table, sources), ["sentence"])
    places = corpus.locate("sentence", partial(at_position, position=3))  # the NOUN VERB the NOUN
    verbs = [sentence.forms[2] for sentence in corpus.sentences("sentence")]
    load.put_sentences(table.append_column("verb", [verbs]), corpus, token_id=places)


DATASET = Dataset(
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
    load=_load,
    tables=["causative_task"],
    has_corpus=True,
)
