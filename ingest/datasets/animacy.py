"""VanArsdall's ratings of how alive and how mobile 1,200 nouns are."""

from .dataset import Dataset, Load, on_github


def _load(load: Load) -> None:
    load.put("animacy", rows=load.read("word", "living_rating", "movement_rating"))
    load.put_task(
        "animacy_task",
        # A few words end in a capital that names their sense.
        r"SELECT * REPLACE (regexp_replace(word, '([a-z])[A-Z]$', '\1') AS word) FROM animacy",
        positive="living_rating >= 600 AND movement_rating >= 400",  # plants live too
        negative="living_rating <= 200",
    )


DATASET = Dataset(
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
    load=_load,
    tables=["animacy", "animacy_task"],
)
