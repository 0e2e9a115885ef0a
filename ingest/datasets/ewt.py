"""The English Web Treebank, in the release that the proto-role ratings refer to."""

from ...store.catalog import Catalog
from ...store.errors import LexstoreError
from ..readers.conllu import read_conllu
from ..readers.corpus_file import CONLLU, CorpusFile
from ..text.numbering import add_corpus
from .dataset import Dataset, Load, on_github

CHECKSUMS = {
    "en-ud-train.conllu": "4199e447ec4902a26b3b1550375e359a3f9908fcb0bebe02ae2bc37997a9d3ab",
    "en-ud-dev.conllu": "679dcc500e4a8a5cf13853928d5185580d087d4266a96069a1ee89c6116cfa27",
    "en-ud-test.conllu": "369f2b77ce7f625251aeedd7e362e1aa503f14b956fa5ece9cb1b51036394919",
}
FINGERPRINT = "f972dc3f62a5deb1f0eebec951e6315f"

# Each token of corpus ewt with its place in the treebank, in whichever order the files were loaded.
PLACED_TOKENS = """
    SELECT t.*, regexp_extract(source, 'train|dev|test') AS part, sentence_number
    FROM tokens t JOIN sentences USING (sentence_id) WHERE t.corpus = 'ewt'"""


def is_release_1_2(catalog: Catalog) -> bool:
    """Whether corpus `ewt` has the words and trees of release 1.2. Later ones reuse its file names."""
    words = "concat_ws(' ', part, sentence_number, form, lemma, head_id - token_id, deprel)"
    digest = f"md5(string_agg({words}, ' ' ORDER BY part, sentence_number, position))"
    return catalog.value(f"SELECT {digest} FROM ({PLACED_TOKENS})") == FINGERPRINT


def _load(load: Load) -> None:
    sources = [
        (name, read_conllu(CorpusFile(load.file(name), name, load.encoding, CONLLU, has_tabs=True)))
        for name in CHECKSUMS
    ]
    add_corpus(load.commit, "ewt", sources, replace=load.replace, drop_vectors=load.drop_vectors)
    if not is_release_1_2(load.commit):
        raise LexstoreError(
            "these files are not EWT release 1.2. Leave out PATH to download that release, "
            "or load them with: lexstore ingest corpus NAME FILE..."
        )


DATASET = Dataset(
    name="ewt",
    title="release 1.2 of the English Web Treebank (EWT 1.2)",
    citation="Silveira, Dozat, de Marneffe, Bowman, Connor, Bauer & Manning (2014). "
    "A Gold Standard Dependency Corpus for English. LREC.",
    licence="CC BY-SA 4.0 for the annotations; the treebank's README gives the copyright of the texts.",
    downloads=[
        on_github("UniversalDependencies/UD_English-EWT", "17a19823d04bf078e8a9be532118fe0ff1011934", *file)
        for file in CHECKSUMS.items()
    ],
    files=list(CHECKSUMS),
    load=_load,
    has_corpus=True,
)
