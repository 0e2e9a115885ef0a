"""Proietti et al.'s sentences, in which 50 verbs are each used transitively and intransitively."""

from ..text.targets import find
from .dataset import Dataset, Load, on_github


def _load(load: Load) -> None:
    table = load.commit.table(
        """SELECT Lemma AS lemma,
                  CASE "Use" WHEN 'tr' THEN 'transitive' WHEN 'intr' THEN 'intransitive' END AS "use",
                  "Token.Form" AS form, "Sent." AS sentence FROM "$rows" """,
        rows=load.read("Sent.", "Lemma", "Use", "Token.Form"),
    )
    corpus = load.corpus_of(table)
    # The file's own Token.id follows another way of cutting words.
    load.put_sentences(table, corpus, token_id=corpus.locate("sentence", find, table["form"].to_pylist()))


DATASET = Dataset(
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
    load=_load,
    tables=["alternation"],
    has_corpus=True,
)
