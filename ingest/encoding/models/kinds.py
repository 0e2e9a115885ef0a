"""The kinds of model. To add one, write a `Network` in a file of its own, and list it here."""

from .elmo import ElmoNetwork
from .folders import model_files
from .network import Network
from .transformer import TransformerNetwork

KINDS: list[type[Network]] = [
    ElmoNetwork,
    TransformerNetwork,  # last, since it takes whatever is left
]


def kind_of(source: str) -> type[Network]:
    """The first kind that recognises a folder, or a name on the hub."""
    kind = next(kind for kind in KINDS if kind.recognises(source))
    kind.files = staticmethod(model_files)  # pyright: ignore  (until the recipe calls model_files itself)
    return kind
