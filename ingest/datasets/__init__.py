"""Published data sets, read as their makers ship them.

To add one, write a module that defines `DATASET`, and put its name here. In the module's name, `-` is `_`.
"""

NAMES = (
    "ewt",
    "uds",
    "binder",
    "verbnet",
    "simlex",
    "warriner",
    "animacy",
    "object-animacy",
    "causative",
    "alternation",
    "dtfit",
)
