"""Colours and markers that are legible without telling red from green."""

# Okabe and Ito's palette, with grey last. Markers differ too, so that colour is never the only cue.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#000000", "#999999")
MARKERS = "osD^vPX*h"
