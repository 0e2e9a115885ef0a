"""A real scheduler and real workers, on loopback."""

import os
import signal
import threading
import time
from contextlib import nullcontext

import dask.config
import numpy as np
import psutil
import pytest

from lexstore.ingest import ingest_tokens, ingest_types, verify
from lexstore.ingest.encoding import cluster, job_runner
from lexstore.query import connect, get, ls
from lexstore.store import LexstoreError

CLOSE = {"rtol": 2e-3, "atol": 1e-4}


@pytest.fixture(autouse=True)
def _small_segments(monkeypatch):
    monkeypatch.setitem(job_runner.FIRST_SIZE, "cpu", 300)
    monkeypatch.setattr(job_runner, "LARGEST_SIZE", 300)


def test_a_list_of_devices_gives_the_vectors_and_surprisals_of_one_process(db, tiny_gpt2):
    options = {"model": tiny_gpt2, "corpus": "nouns", "context": "document", "surprisal": True}
    assert ingest_tokens(db, "two", device="cpu,cpu", **options)["encoded"] == [995]
    ingest_tokens(db, "one", **options)
    np.testing.assert_allclose(get(db, "two@all", "tokens").array, get(db, "one@all", "tokens").array, **CLOSE)
    one, two = np.split(np.array(db.sql("SELECT * EXCLUDE (space) FROM surprisals ORDER BY space, 1").fetchall()), 2)
    np.testing.assert_allclose(two, one, atol=1e-3)
    assert len(one) == 995


def test_a_cluster_on_loopback_outlives_a_killed_worker(db, tiny_bert, tmp_path, sentences):
    with cluster._local_cluster(2) as local, local.get_client() as client:
        processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
        listening = {c.laddr.ip for p in processes for c in p.net_connections() if c.status == psutil.CONN_LISTEN}
        assert listening == {"127.0.0.1"}
        victim, rows_at_kill = next(iter(client.run(os.getpid).values())), []

        def kill_midway():
            watcher, deadline = connect(db.folder), time.monotonic() + 120
            while not rows_at_kill and time.monotonic() < deadline:
                rows_at_kill.extend(watcher.sql("SELECT rows FROM spaces WHERE name = 'new'").fetchall())
                time.sleep(0.005)
            os.kill(victim, signal.SIGKILL)

        (killer := threading.Thread(target=kill_midway)).start()
        ingest_tokens(db, "new", model=tiny_bert, corpus="nouns", cluster=local.scheduler_address)
        killer.join()
        (tmp_path / "text.txt").write_text("\n".join(sentences))
        for name, address in (("shared", local.scheduler_address), ("alone", None)):
            ingest_types(db, name, "text.txt", model=tiny_bert, words="SELECT noun FROM nouns", cluster=address)
    assert rows_at_kill[0][0] < 995
    np.testing.assert_allclose(get(db, "new@all", "tokens").array, get(db, "bert@all", "tokens").array, **CLOSE)
    np.testing.assert_allclose(db.vectors("shared", "nouns"), db.vectors("alone", "nouns"), **CLOSE)
    assert set(verify(db)["status"]) == {"ok"}
    assert "leftovers" not in ls(db)["kind"]


def test_workers_share_the_cores_that_this_process_may_use(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 128)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(6), raising=False)  # as under SLURM or taskset
    monkeypatch.setattr(cluster, "LocalCluster", lambda **_: nullcontext())
    with cluster._local_cluster(2):
        assert dask.config.get("distributed.nanny.pre-spawn-environ")["OMP_NUM_THREADS"] == 3


def test_a_device_that_a_worker_lacks_gets_a_message(db, tiny_bert):
    with pytest.raises(LexstoreError, match="no device 'cuda:99'"):
        ingest_tokens(db, "new", model=tiny_bert, corpus="nouns", device="cuda:99,cuda:99")
