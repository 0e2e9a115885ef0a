"""How near a faster precision comes to float32, and how near it must come.

`cosines` has one for each sampled word in each layer, and `bits_off` one for each surprisal and each entropy.
"""

import numpy as np

# For `auto` to take a precision, all but a few values must meet the usual bounds, and those few the outer ones.
FEW = 0.01
USUAL_COSINE = 0.9999
LEAST_COSINE = 0.999
USUAL_BITS = 0.02
MOST_BITS = 0.1

# Past these, a precision that was asked for by name gets a warning.
ALARMING_COSINE = 0.99
ALARMING_BITS = 0.5


def are_close_enough(cosines: np.ndarray, bits_off: np.ndarray) -> bool:
    """Whether a precision may stand in for float32. A value that is not finite says no."""
    all_are_near = (cosines >= LEAST_COSINE).all() and (bits_off <= MOST_BITS).all()
    few_vectors_stray = (cosines < USUAL_COSINE).sum() <= FEW * len(cosines)
    few_bits_stray = (bits_off > USUAL_BITS).sum() <= FEW * len(bits_off)
    return bool(all_are_near and few_vectors_stray and few_bits_stray)


def alarms(cosines: np.ndarray, bits_off: np.ndarray) -> list[str]:
    """What is far off, in words. An overflow is no alarm, since its batch is redone in float32."""
    least_cosine = cosines[np.isfinite(cosines)].min(initial=1)
    most_bits = bits_off[np.isfinite(bits_off)].max(initial=0)
    found = []
    if least_cosine < ALARMING_COSINE:
        found.append(f"a vector has a cosine of only {least_cosine:.3f} with float32's")
    if most_bits > ALARMING_BITS:
        found.append(f"a surprisal or entropy is {most_bits:.1f} bits from float32's")
    return found
