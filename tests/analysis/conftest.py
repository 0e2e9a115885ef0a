import numpy as np
import pyarrow as pa
import pytest

from lexstore.query import Result, connect


@pytest.fixture
def rated(tmp_path, add_words):
    """A store with the space `s` and the table `rated`, whose 6 features follow from its vectors; and both arrays."""
    rng = np.random.default_rng(0)
    words, x = [f"w{i:03}" for i in range(120)], rng.normal(size=(120, 12)).astype(np.float32)
    y = x[:, :6] + x @ rng.normal(size=(12, 6)) / 8 + rng.normal(size=(120, 6)) + np.arange(6) / 3
    add_words(tmp_path / "store.lex", "s", words, x)
    columns = {"word": words, "fold": np.arange(120) % 4, "kind": ["a", "b", "c"] * 40}
    Result(pa.table(columns | {f"f{i}": y[:, i] for i in range(6)})).into(None, "rated")
    return connect(), x.astype(np.float64), y
