"""A store of each released format opens, whole. Never rebuild these archives: add one for a new format."""

import json
import tarfile
from pathlib import Path

import numpy as np

from lexstore.analysis import decode
from lexstore.ingest import ingest_corpus, verify
from lexstore.query import connect, get


def test_format_1(tmp_path):
    with tarfile.open(Path(__file__).with_name("format-1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    db, expected = connect(tmp_path / "format-1.lex"), json.loads((tmp_path / "expected.json").read_text())
    assert verify(db)["status"].tolist() == ["ok"] * 6
    assert {name: db.rows(name).to_pylist() for name in expected["tables"]} == expected["tables"]
    assert get(db, "tiny@all", "tokens", missing="skip").array.tolist() == expected["tiny"]
    assert db.vectors("static", ["Café", "bus"]).tolist() == [[0.5, 0.5, 1], [0, 1, -2]]
    for method in ("pls", "kernel", "mlp"):
        np.testing.assert_allclose(decode(db, method, "tiny", "pets")["size"], expected[method])

    (tmp_path / "more.txt").write_text("More")
    ingest_corpus(db, "more", tmp_path / "more.txt")
    assert db.sql("SELECT token_id FROM tokens WHERE corpus = 'more'").fetchall() == [(22,)]
