"""Figures from the two papers, to print beside ours. Nothing is computed from them."""

import re

from ...query.selections import Selection

# The names that the papers give models, by a pattern for ours.
MODELS = {
    r"(.*/)?bert-large-uncased": "BERT",
    r"(.*/)?distilbert-base-uncased": "DistilBERT",
    r"(.*/)?gpt2-xl": "GPT2-XL",
    r"(.*/)?pythia-70m(-deduped)?": "Pythia-70m",
    r".*elmo.*": "ELMo",
    r"glove\.w\d+": "GloVe",
    r"fasttext\.w2": "FastText",
    **{rf"{m.lower()}\.{c}": f"{m}.{c}" for m in ("PPMI", "SGNS") for c in ("w2", "synf", "synt")},
}


def paper_name(selection: Selection) -> str | None:
    """What a paper calls these vectors, if they are a model's last layer and pooled as the papers pool."""
    [part, *others] = selection.parts
    if others or part.stored is None:
        return None if others else "Random"
    space = part.stored.space
    if part.layers != (space.depth,) or space.settings.pool not in (None, "mean"):
        return None
    name = next((name for pattern, name in MODELS.items() if re.fullmatch(pattern, space.model.lower())), None)
    return None if name == "ELMo" and (space.depth, part.stored.dim(space.depth)) != (2, 1024) else name


def _table(text: str) -> dict[str, list[float]]:
    lines = (line.split() for line in text.strip().splitlines())
    return {name: [float(value) for value in values] for name, *values in lines}


# Proietti et al. (2024), Table 2: by verb and by property, for nsubj and then dobj.
PROTO_ROLES = _table("""
    BERT        0.51 0.43 0.40 0.38
    DistilBERT  0.46 0.44 0.38 0.38
    GPT2-XL     0.42 0.41 0.26 0.26
    Pythia-70m  0.41 0.40 0.21 0.21
""")

# Their Figure 3, with the 14 properties in alphabetical order.
ALTERNATION = _table("""
    BERT/transitive          0.82 0.35 0.09 0.32 0.14 0.91 0.91 0.97 0.85 0.34 0.82 0.79 0.57 0.78
    BERT/intransitive        0.58 0.41 0.15 0.44 0.28 0.88 0.84 0.96 0.71 0.37 0.60 0.50 0.44 0.78
    DistilBERT/transitive    0.63 0.58 0.49 0.37 0.38 0.59 0.56 0.60 0.56 0.48 0.62 0.63 0.61 0.62
    DistilBERT/intransitive  0.42 0.55 0.63 0.52 0.53 0.41 0.36 0.46 0.32 0.50 0.41 0.40 0.41 0.55
    Pythia-70m/transitive    0.58 0.47 0.45 0.47 0.47 0.63 0.61 0.54 0.61 0.46 0.58 0.58 0.54 0.53
    Pythia-70m/intransitive  0.42 0.42 0.57 0.51 0.51 0.51 0.50 0.50 0.49 0.52 0.42 0.41 0.39 0.46
    GPT2-XL/transitive       0.59 0.55 0.38 0.31 0.33 0.58 0.57 0.51 0.59 0.46 0.60 0.60 0.58 0.53
    GPT2-XL/intransitive     0.38 0.54 0.55 0.48 0.49 0.42 0.41 0.46 0.39 0.53 0.39 0.38 0.42 0.42
""")

# Chersoni et al. (2021), Tables 5 to 7.
BINDER_COLUMNS = ("explained_variance", "top1", "top5", "top10", "item_rho", "feature_rho_pooled")
BINDER = _table("""
    PPMI.w2     0.50 0.14 0.42 0.57 0.77 0.70
    PPMI.synf   0.54 0.14 0.46 0.61 0.79 0.72
    PPMI.synt   0.48 0.10 0.36 0.54 0.80 0.71
    GloVe       0.46 0.18 0.43 0.58 0.76 0.69
    SGNS.w2     0.54 0.19 0.49 0.64 0.80 0.74
    SGNS.synf   0.58 0.20 0.55 0.71 0.82 0.76
    SGNS.synt   0.59 0.23 0.57 0.74 0.82 0.77
    FastText    0.55 0.20 0.53 0.70 0.81 0.75
    ELMo        0.48 0.22 0.50 0.68 0.81 0.76
    BERT        0.53 0.30 0.59 0.76 0.82 0.77
    Random     -0.73 0.00 0.01 0.01 0.20 -0.01
""")

# Their Table 8.
STATIC_MODELS = (
    "PPMI.w2",
    "PPMI.synf",
    "PPMI.synt",
    "SGNS.w2",
    "SGNS.synf",
    "SGNS.synt",
    "GloVe",
    "FastText",
)
WORD_PROBES = _table("""
    positive/negative                0.52 0.65 0.65 0.83 0.85 0.79 0.79 1.00
    concrete/abstract                0.69 0.70 0.73 1.00 1.00 1.00 1.00 1.00
    animate/inanimate                0.74 0.78 0.86 0.94 0.96 0.97 0.96 0.98
    pour-9.5+spray-9.7               0.61 0.52 0.48 0.70 0.78 0.78 0.82 0.74
    fill-9.8                         0.50 0.50 0.52 0.74 0.72 0.74 0.70 0.74
    butter-9.9                       0.47 0.55 0.50 0.87 0.84 0.86 0.89 0.89
    pocket-9.10                      0.58 0.50 0.50 0.88 0.88 0.92 0.75 0.83
    remove-10.1+clear-10.3+mine-10.9 0.44 0.56 0.44 0.56 0.68 0.76 0.68 0.64
    steal-10.5                       0.48 0.48 0.41 0.83 0.83 0.79 0.86 0.90
    debone-10.8                      0.59 0.63 0.54 0.86 0.82 0.82 0.68 0.90
    cut-21.1+carve-21.2              0.65 0.65 0.57 0.80 0.80 0.96 0.57 0.73
    amalgamate-22.2                  0.56 0.52 0.52 0.74 0.70 0.78 0.74 0.83
    tape-22.4                        0.65 0.62 0.73 0.98 0.97 0.94 0.98 1.00
    characterize-29.2                0.57 0.57 0.57 0.81 0.81 0.86 0.76 0.81
    amuse-31.1                       0.55 0.56 0.51 0.69 0.80 0.75 0.67 0.72
    admire-31.2                      0.44 0.52 0.56 0.87 0.91 0.87 0.78 0.96
    marvel-31.3                      0.59 0.62 0.65 0.72 0.69 0.83 0.69 0.76
    judgment-33.1                    0.71 0.66 0.66 0.77 0.80 0.80 0.77 0.80
    manner_speaking-37.3             0.71 0.79 0.48 0.79 0.86 0.90 0.90 0.86
    say-37.7                         0.62 0.60 0.50 0.55 0.50 0.64 0.50 0.55
    animal_sounds-38                 0.67 0.80 0.67 0.87 0.90 0.83 0.83 0.93
    sound_emission-43.2              0.52 0.48 0.61 0.70 0.78 0.74 0.65 0.70
    cooking-45.3                     0.55 0.60 0.45 0.77 0.86 0.90 0.73 0.86
    other_cos-45.4                   0.54 0.50 0.57 0.70 0.73 0.74 0.76 0.68
    contiguous_location-47.8         0.57 0.57 0.52 0.86 0.76 0.81 0.61 0.81
    run-51.3.2                       0.52 0.48 0.56 0.80 0.84 0.80 0.75 0.80
""")

# Their Tables 9 and 12: accuracy and AP_diff.
CONTEXT_PROBES = _table("""
    BERT/object-animacy  0.99 0.13
    ELMo/object-animacy  0.96 0.04
    BERT/causative       0.91 0.06
    ELMo/causative       0.86 0.01
""")

# Their Table 10, which has FastText for the words and BERT for the two tasks in context.
TOP_FEATURES = {
    ("FastText", "positive/negative"): "Pleasant, Happy, Benefit, Needs, Self",
    ("FastText", "concrete/abstract"): "Shape, Vision, Weight, Texture, Touch",
    ("FastText", "animate/inanimate"): "Face, Body, Human, Speech, Biomotion",
    ("FastText", "fill-9.8"): "Color, Vision, Bright, Weight, Pattern",
    ("FastText", "cut-21.1+carve-21.2"): "Practice, Touch, UpperLimb, Vision, Shape",
    ("FastText", "admire-31.2"): "Cognition, Social, Arousal, Happy, Pleasant",
    ("FastText", "judgment-33.1"): "Communication, Social, Head, Cognition, Arousal",
    ("FastText", "say-37.7"): "Communication, Cognition, Benefit, Social, Self",
    ("FastText", "sound_emission-43.2"): "Audition, Loud, Sound, High, Music",
    ("FastText", "cooking-45.3"): "Taste, Temperature, Smell, Head, Practice",
    ("FastText", "contiguous_location-47.8"): "Landmark, Vision, Color, Large, Scene",
    ("FastText", "run-51.3.2"): "LowerLimb, Motion, Path, Fast, Biomotion",
    ("BERT", "object-animacy"): "Face, UpperLimb, Scene, Complexity, Biomotion",
    ("BERT", "causative"): "Slow, Complexity, Temperature, UpperLimb, Short",
}

# Their Table 11: Spearman's rho between AP_diff and accuracy.
AP_CORRELATION: dict[str, float] = dict(
    zip(STATIC_MODELS, (0.29, 0.43, 0.23, 0.68, 0.78, 0.70, 0.65, 0.71), strict=True)
)
