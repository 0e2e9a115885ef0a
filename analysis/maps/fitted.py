"""A fitted map: a model, the features that it predicts, and the vectors that it is valid for."""

import json
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from ...query.connection import Connection, one_snapshot
from ...query.selections import Selection
from ...store.catalog import Store
from ...store.commit import committing
from ...store.errors import LexstoreError
from ...store.maps import MapRecord, SavedMap, put_map, read_map
from ..solvers.models import Kernel, Linear, Model, Network

MODELS: dict[str, type[Model]] = {"pls": Linear, "ridge": Linear, "kernel": Kernel, "mlp": Network}


@dataclass(frozen=True, eq=False)
class FeatureMap:
    """`settings` has `space`, `provenance`, `keys`, `method`, `components`, `reduce`, `rows` and `features`."""

    model: Model
    settings: dict[str, Any]

    @property
    def record(self) -> MapRecord:
        return MapRecord.from_json(json.dumps(self.settings))

    @property
    def features(self) -> list[str]:
        return self.settings["features"]

    def save(self, store: Store, name: str, *, replace: bool = False) -> None:
        with committing(store) as commit:
            put_map(commit, name, SavedMap(self.record, vars(self.model), {}), replace=replace)

    def check(self, selection: Selection, keys: int) -> None:
        """Refuse vectors of another model, revision, layer or pooling."""
        fitted, given = self.settings["provenance"], [part.provenance() for part in selection.parts]
        remedy = f"Use vectors like those of {self.settings['space']}, or fit a map on these."
        if len(fitted) != len(given):
            raise LexstoreError(f"the map was fitted on {len(fitted)} joined space(s), not {len(given)}. {remedy}")
        for was, now in zip(fitted, given, strict=True):
            same_weights = was.get("revision") and was["revision"] == now.get("revision")
            for name in was:
                if was[name] != now.get(name) and not (name == "model" and same_weights):
                    raise LexstoreError(
                        f"the map was fitted on {name} {was[name]}, and {selection} has {now.get(name)}. {remedy}"
                    )
        if keys != len(self.settings["keys"]):
            raise LexstoreError(
                f"the map was fitted on the keys {', '.join(self.settings['keys'])}. Give as many --key."
            )

    def predict(self, vectors: np.ndarray) -> np.ndarray:
        """(rows, dim) to (rows, features)."""
        return self.model.predict(vectors)


@one_snapshot
def load_map(db: Connection, map: str | FeatureMap) -> FeatureMap:
    """The saved map of that name. A map in memory is returned as it is."""
    if isinstance(map, FeatureMap):
        return map
    saved = read_map(db.snapshot, map)
    settings, arrays = asdict(saved.record), saved.arrays
    return FeatureMap(MODELS[settings["method"]](**arrays), settings)
