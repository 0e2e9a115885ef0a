"""SimLex-999: the similarity of pairs of words, and the concreteness of each."""

from .dataset import Dataset, Load, on_github


def _load(load: Load) -> None:
    load.put("simlex", rows=load.read("word1", "word2", "POS", "conc(w1)", "conc(w2)"))
    nouns = """SELECT unnest([word1, word2]) AS word, unnest(["conc(w1)", "conc(w2)"]) AS rating
               FROM simlex WHERE POS = 'N'"""
    load.put_task("concreteness_task", nouns, positive="rating > 4.8", negative="rating < 2.5")


DATASET = Dataset(
    name="simlex",
    title="SimLex-999",
    citation="Hill, Reichart & Korhonen (2015). SimLex-999: Evaluating semantic models with (genuine) "
    "similarity estimation. Computational Linguistics 41(4), 665-695.",
    licence="none stated; the authors ask for the citation.",
    downloads=[
        on_github(
            "QuentinBlampey/word2vec",
            "9526a97ed1bc41379c504e6f3daad0903c59a3f1",
            "SimLex-999.zip",
            "30f40eb18f41b08b65dfbc328f473e8b69ba444b1c9d053c1adde2324fc76315",
        )
    ],
    files=["SimLex-999.txt"],
    load=_load,
    tables=["simlex", "concreteness_task"],
)
