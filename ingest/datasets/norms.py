"""Ratings of words for concreteness, valence and animacy. Each task contrasts the two ends of its scale."""

from .dataset import Dataset, Load, on_github


def _put_task(load: Load, name: str, rows: str, *, positive: str, negative: str) -> None:
    query = f"SELECT DISTINCT word, ({positive})::BIGINT AS label FROM ({rows}) WHERE {positive} OR {negative}"
    load.put(name, f"{query} ORDER BY word")


def _load_simlex(load: Load) -> None:
    load.put("simlex", rows=load.read("word1", "word2", "POS", "conc(w1)", "conc(w2)"))
    nouns = """SELECT unnest([word1, word2]) AS word, unnest(["conc(w1)", "conc(w2)"]) AS rating
               FROM simlex WHERE POS = 'N'"""
    _put_task(load, "concreteness_task", nouns, positive="rating > 4.8", negative="rating < 2.5")


def _load_warriner(load: Load) -> None:
    rows = load.read("Word", "V.Mean.Sum")
    names = ["row_id" if name == "column_1" else name for name in rows.column_names]
    load.put("warriner", rows=rows.rename_columns(names))
    _put_task(load, "valence_task", "FROM warriner", positive='"V.Mean.Sum" > 7', negative='"V.Mean.Sum" < 3')


def _load_animacy(load: Load) -> None:
    load.put("animacy", rows=load.read("word", "living_rating", "movement_rating"))
    _put_task(
        load,
        "animacy_task",
        # A few words end in a capital that names their sense.
        r"SELECT * REPLACE (regexp_replace(word, '([a-z])[A-Z]$', '\1') AS word) FROM animacy",
        positive="living_rating >= 600 AND movement_rating >= 400",  # plants live too
        negative="living_rating <= 200",
    )


SIMLEX = Dataset(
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
    load=_load_simlex,
    tables=["simlex", "concreteness_task"],
)

WARRINER = Dataset(
    name="warriner",
    title="the ratings of Warriner et al.",
    citation="Warriner, Kuperman & Brysbaert (2013). Behavior Research Methods 45, 1191-1207.",
    licence="CC BY-NC-ND 3.0.",
    downloads=[
        on_github(
            "JULIELab/XANEW",
            "87a6d970161accd70f8856ae3d8795d54c89938e",
            "Ratings_Warriner_et_al.csv",
            "78ac8107c78e116bb96538fae4faa47281a155f5f8fe39f30bbc6ea3db05b446",
        )
    ],
    files=["Ratings_Warriner_et_al.csv"],
    load=_load_warriner,
    tables=["warriner", "valence_task"],
)

ANIMACY = Dataset(
    name="animacy",
    title="VanArsdall's animacy norms",
    citation="VanArsdall's animacy norms for 1,200 concrete nouns, as extracted in "
    "github.com/steveSchwering/dative_memory.",
    licence="that repository is CC0; the norms' own licence is not known.",
    downloads=[
        on_github(
            "steveSchwering/dative_memory",
            "bdda66d2d12ab0ae5c587467858a9808192d81ee",
            "experiment1/stimulus_generation/nouns/animacy_norms_vanarsdall.tsv",
            "82155fa42f62e0dad859788854def33f764209d8be925cf74cc9efff628da9c3",
        )
    ],
    files=["animacy_norms_vanarsdall.tsv"],
    load=_load_animacy,
    tables=["animacy", "animacy_task"],
)
