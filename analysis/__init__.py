"""Mappings, probes, their explanations and the shape of a space, on stored vectors. Nothing here can run a model."""

from .clustering import cluster
from .contrasting import contrast
from .decoding import decode
from .explaining import explain, explanation
from .mapping import evaluate, fit_map, map_features
from .maps.fitted import FeatureMap, load_map
from .probing import probe
from .projecting import project
from .representations import rsa
from .similarities import similarity
from .studying import study

__all__ = [
    "FeatureMap",
    "cluster",
    "contrast",
    "decode",
    "evaluate",
    "explain",
    "explanation",
    "fit_map",
    "load_map",
    "map_features",
    "probe",
    "project",
    "rsa",
    "similarity",
    "study",
]
