"""The 65 brain-based semantic features of Binder et al., rated for 535 words."""

import pyarrow as pa

from ...store.catalog import identifier
from .dataset import Dataset, Load, on_github

DOMAINS = {
    "Vision": "Vision Bright Dark Color Pattern Large Small Motion Biomotion Fast Slow Shape Complexity Face Body",
    "Somatic": "Touch Temperature Texture Weight Pain",
    "Audition": "Audition Loud Low High Sound Music Speech",
    "Gustation": "Taste",
    "Olfaction": "Smell",
    "Motor": "Head UpperLimb LowerLimb Practice",
    "Spatial": "Landmark Path Scene Near Toward Away Number",
    "Temporal": "Time Duration Long Short",
    "Causal": "Caused Consequential",
    "Social": "Social Human Communication Self",
    "Cognition": "Cognition",
    "Emotion": "Benefit Harm Pleasant Unpleasant Happy Sad Angry Disgusted Fearful Surprised",
    "Drive": "Drive Needs",
    "Attention": "Attention Arousal",
}
FEATURES = {feature: domain for domain, features in DOMAINS.items() for feature in features.split()}

# A feature that was not rated for a word class does not apply to it, so it counts as 0.
WORDS = f"""
    SELECT replace(word, ' (to)', '') AS word, ['noun', 'verb', 'adjective'][WC] AS word_class,
           Type AS type, "Super Category" AS super_category, Category AS category,
           {", ".join(f"coalesce({name}, 0)::DOUBLE AS {name}" for name in map(identifier, FEATURES))}
    FROM binder_ratings WHERE NOT (word = 'used' AND WC = 3)"""


def _load(load: Load) -> None:
    load.put("binder_ratings", rows=load.read("Word", "WC", "Type", "Super Category", "Category", *FEATURES))
    load.put("binder", WORDS)
    load.put("binder_features", rows=pa.table({"feature": list(FEATURES), "domain": list(FEATURES.values())}))


DATASET = Dataset(
    name="binder",
    title="the ratings of Binder et al.",
    citation="Binder, Conant, Humphries, Fernandino, Simons, Aguilar & Desai (2016). "
    "Toward a brain-based componential semantic representation. Cognitive Neuropsychology.",
    licence="none stated; the authors ask for the citation.",
    downloads=[
        on_github(
            "anikethjr/brain_syntactic_representations",
            "ce8b4b66473dea8bd6f661894e837b20423128ca",
            "word_ratings/WordSet1_Ratings.xlsx",
            "5e19eea9883e65a1f64c1b7f8b7cdb86131cc8dc6c861ec8f0e959d17df53a2c",
        )
    ],
    files=["WordSet1_Ratings.xlsx"],
    load=_load,
    tables=["binder_ratings", "binder", "binder_features"],
)
