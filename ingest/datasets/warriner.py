"""The valence, arousal and dominance of 13,915 words, as rated for Warriner et al."""

from .dataset import Dataset, Load, on_github


def _load(load: Load) -> None:
    rows = load.read("Word", "V.Mean.Sum")
    names = ["row_id" if name == "column_1" else name for name in rows.column_names]
    load.put("warriner", rows=rows.rename_columns(names))
    load.put_task("valence_task", "FROM warriner", positive='"V.Mean.Sum" > 7', negative='"V.Mean.Sum" < 3')


DATASET = Dataset(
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
    load=_load,
    tables=["warriner", "valence_task"],
)
