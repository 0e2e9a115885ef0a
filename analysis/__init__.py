"""Mappings, probes and their explanations, on stored vectors. Nothing here can run a model."""

from .contrasting import contrast
from .decoding import decode
from .explaining import explain, explanation
from .mapping import evaluate, fit_map, map_features
from .maps.fitted import FeatureMap, load_map
from .probing import probe
from .similarities import similarity
from .studying import study

__all__ = [
    "FeatureMap",
    "contrast",
    "decode",
    "evaluate",
    "explain",
    "explanation",
    "fit_map",
    "load_map",
    "map_features",
    "probe",
    "similarity",
    "study",
]
