import hashlib
import shutil
import threading
from dataclasses import replace
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from lexstore.ingest.datasets import animacy
from lexstore.ingest.datasets.dataset import Download
from lexstore.ingest.datasets.loading import ingest_dataset
from lexstore.query.connection import connect
from lexstore.store.errors import LexstoreError

NAME = "animacy_norms_vanarsdall.tsv"
NORMS = b"word\tliving_rating\tmovement_rating\nowl\t690\t600\nfern\t650\t120\nbatV\t110\t200\n"
CHECKSUM = hashlib.sha256(NORMS).hexdigest()


@pytest.fixture
def site(tmp_path):
    folder = tmp_path / "site"
    (folder / "norms").mkdir(parents=True)
    (folder / "norms" / NAME).write_bytes(NORMS)
    return folder


@pytest.fixture
def publish(site, tmp_path, monkeypatch):
    """Point the set `animacy` at a server on loopback."""
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site))
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("LEXSTORE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def publish(path, checksum=CHECKSUM, members=None):
        download = Download(f"http://127.0.0.1:{server.server_port}/{path}", checksum, members)
        monkeypatch.setattr(animacy, "DATASET", replace(animacy.DATASET, downloads=[download]))

    yield publish
    server.shutdown()
    server.server_close()


def task(store):
    ingest_dataset(store, "animacy")
    with connect(store) as db:
        return db.sql("FROM animacy_task").fetchall()


def test_a_set_is_downloaded_once_and_credited(publish, site, tmp_path, caplog):
    publish(f"norms/{NAME}")
    assert task(tmp_path / "first") == [("bat", 0), ("owl", 1)]
    assert "Please cite: VanArsdall" in caplog.text
    assert "Licence: " in caplog.text
    shutil.rmtree(site / "norms")
    assert task(tmp_path / "second") == [("bat", 0), ("owl", 1)]


def test_a_damaged_copy_in_the_cache_is_fetched_again(publish, tmp_path):
    publish(f"norms/{NAME}")
    expected = task(tmp_path / "first")
    (tmp_path / "cache" / "animacy" / NAME).write_bytes(NORMS[:-14])
    assert task(tmp_path / "second") == expected


def test_an_archive_may_be_checked_by_its_members(publish, site, tmp_path):
    (site / "norms" / "README").write_text("This is not part of the checksum.")
    shutil.make_archive(str(site / "packed"), "gztar", site, "norms")
    publish("packed.tar.gz", members="norms/*.tsv")
    assert task(tmp_path / "store") == [("bat", 0), ("owl", 1)]


@pytest.mark.parametrize(
    ("path", "checksum", "message"),
    [(f"norms/{NAME}", "0" * 64, "expected checksum"), ("absent.tsv", CHECKSUM, "not found")],
)
def test_a_failed_download_leaves_nothing_and_names_the_other_way(publish, tmp_path, path, checksum, message):
    publish(path, checksum)
    with pytest.raises(LexstoreError, match=f"{message}.*lexstore ingest dataset animacy PATH"):
        task(tmp_path / "store")
    assert not [file for file in (tmp_path / "cache").rglob("*") if file.is_file()]
    assert not (tmp_path / "store").exists()
