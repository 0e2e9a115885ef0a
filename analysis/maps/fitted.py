"""A fitted map: its models, the features that they predict, and the vectors that they are valid for."""

import shlex
from dataclasses import asdict, dataclass, field, fields

import numpy as np

from ...query.connection import Connection, one_snapshot
from ...query.selections import Selection
from ...store.actions import Action, current_action
from ...store.catalog import Store
from ...store.commit import committing
from ...store.errors import LexstoreError, counted
from ...store.maps import MapRecord, SavedMap, put_map, read_map
from ...store.provenance import Origin
from ...store.reporting import log
from ..solvers.models import Model
from ..solvers.regressors import SOLVERS
from .held_out_fits import HeldOutFits


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """`record` says how it was made. `held_out` is None for a map of format 1, which kept no training words."""

    model: Model
    record: MapRecord
    held_out: HeldOutFits | None
    name: str | None = None  # in the store that it was loaded from
    action: Action | None = field(default_factory=current_action)  # what made it, for the history

    @property
    def features(self) -> list[str]:
        return self.record.features

    def predict(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, dim) to (rows, features), or one vector to its features, by the fit on all training rows.

        That fit remembers its training words. For words that may be among them, use `decode`.
        """
        vectors = np.asarray(vectors)
        return self.model.predict(vectors[None])[0] if vectors.ndim == 1 else self.model.predict(vectors)

    def save(self, store: Store, name: str, *, replace: bool = False) -> None:
        check_can_save(self.record.method)
        held_out = self.held_out or HeldOutFits()
        saved = SavedMap(self.record, self.model.arrays() | held_out.arrays(), held_out.fold_of_word)
        with committing(store, self.action) as commit:
            put_map(commit, name, saved, replace=replace)
        log.info("Saved the map '%s'", name)

    def check(self, selection: Selection, keys: int) -> None:
        """Refuse vectors of another model, revision, layer or pooling."""
        fitted, given = self.record.provenance, origins_of(selection)
        remedy = f"Use vectors like those of {self.record.space}, or fit a map on these."
        if len(fitted) != len(given):
            raise LexstoreError(
                f"the map's vectors come from {counted(len(fitted), 'space')}, not {len(given)}. {remedy}"
            )
        for was, now in zip(fitted, given, strict=True):
            has_same_weights = was.revision is not None and was.revision == now.revision
            for name, value in asdict(was).items():
                if value != getattr(now, name) and not (name == "model" and has_same_weights):
                    raise LexstoreError(
                        f"the map was fitted on {name} {value}, and {selection} has {getattr(now, name)}. {remedy}"
                    )
        if keys != len(self.record.keys):
            raise LexstoreError(f"the map was fitted on the keys {', '.join(self.record.keys)}. Give as many --key.")

    def refitting_command(self) -> str:
        """The command that makes this map again, with ROWS for the user to fill in."""
        record = self.record
        words = ["lexstore", "map", record.space, "--targets", record.targets or "ROWS"]
        words += ["--components", str(record.components)] if record.components else ["--method", record.method]
        words += ["--features", ",".join(record.features)]
        if record.reduce:
            words += ["--reduce", record.reduce]
        if combine := next((origin.combine for origin in record.provenance if origin.combine), None):
            words += ["--combine", combine]
        if record.keys not in (["token_id"], ["word"]):
            words += [word for key in record.keys for word in ("--key", key)]
        return shlex.join([*words, "--save", self.name or "MAP", "--replace"])


def origins_of(selection: Selection) -> list[Origin]:
    return [part.origin() for part in selection.parts]


def check_can_save(method: str) -> None:
    if method not in SOLVERS:
        raise LexstoreError(
            f"a store holds no pickles, so it cannot keep a map by {method}. "
            f"Get it from fit_map(), and pass that in place of a map's name."
        )


@one_snapshot
def load_map(db: Connection, map: str | FeatureMap) -> FeatureMap:
    """The saved map of that name. A map in memory is returned as it is."""
    if isinstance(map, FeatureMap):
        return map
    saved = read_map(db.snapshot, map)
    record = saved.record
    if record.method not in SOLVERS:
        raise LexstoreError(f"map '{map}' was fitted by {record.method}, which this lexstore lacks. Upgrade lexstore.")
    kind = SOLVERS[record.method].model
    own_names = [each.name for each in fields(kind) if each.name in saved.arrays]
    model = kind(**{name: saved.arrays[name] for name in own_names})  # pyright: ignore[reportArgumentType]
    if record.held_out_fits is None:
        return FeatureMap(model, record, None, map)
    held_out = HeldOutFits.from_arrays(saved.arrays, kind, record.held_out_fits, saved.fold_of_word)
    return FeatureMap(model, record, held_out, map)
