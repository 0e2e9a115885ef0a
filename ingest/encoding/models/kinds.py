"""The kinds of model. To add one, write a `Network` in a file of its own, and list it here.

If its folder has files of its own kind, name them in `folders.py`.
"""

from .elmo import ElmoNetwork
from .network import Network
from .transformer import TransformerNetwork

KINDS: list[type[Network]] = [
    ElmoNetwork,
    TransformerNetwork,  # last, since it takes whatever is left
]


def kind_of(source: str) -> type[Network]:
    """The first kind that recognises a folder, or a name on the hub."""
    return next(kind for kind in KINDS if kind.recognises(source))
