"""Kills, full disks, damage and other processes lose nothing, and never give a wrong vector."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from lexstore.analysis import load_map
from lexstore.cli.demo import SAMPLE
from lexstore.ingest import copy, ingest_tokens, ingest_types, ingest_vectors, rm, rm_leftovers, verify
from lexstore.ingest.encoding import job_runner
from lexstore.query import connect, get, ls, sql
from lexstore.query.connection import one_snapshot
from lexstore.store import LexstoreError
from lexstore.store.provenance import Space
from lexstore.store.spaces import writing

LEXSTORE = str(Path(sys.executable).with_name("lexstore"))


@pytest.fixture(scope="module")
def forked():
    script = Path(__file__).with_name("fork_server.py")
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def run(*arguments, send=0, after=0, file_limit=0):
            print(json.dumps([list(map(str, arguments)), send, after, file_limit]), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline())

        yield run


@pytest.fixture
def inputs(tmp_path, sentences):
    (tmp_path / "text.txt").write_text("\n".join(sentences))
    rows = np.random.default_rng(0).normal(size=(3000, 20))
    (tmp_path / "v.vec").write_text("".join(f"w{i} {' '.join(map(str, row))}\n" for i, row in enumerate(rows)))
    (tmp_path / "alternation.csv").write_text(
        "Sent.id,Sent.,Lemma,Token.id,Use,Token.Form\n0,Al melted it.,melt,1,tr,melted\n1,It melted.,melt,1,intr,melted"
    )
    return tmp_path


def sound(store):
    return set(verify(store)["status"]) == {"ok"}


def contents(store):
    """Every table's rows, and every space's and map's numbers."""
    db, tables, arrays = connect(store), {}, {}
    for entry in ls(db).rows():
        name = entry["name"]
        if entry["kind"] == "space":
            keys = "token_id FROM space_tokens" if "tokens of" in entry["detail"] else "word FROM space_words"
            arrays[name] = get(db, f"{name}@all", f"SELECT {keys} WHERE space = '{name}' ORDER BY 1").array
        elif entry["kind"] == "map":
            arrays[name] = load_map(db, name).model.weights
        elif entry["kind"] != "leftovers":
            tables[name, entry["kind"]] = db.rows("tokens" if entry["kind"] == "corpus" else name).to_pylist()
    arrays["surprisals"] = np.array(db.sql("SELECT * EXCLUDE (space) FROM surprisals ORDER BY 1").fetchall())
    return tables, arrays


def assert_same(store, expected):
    (tables, arrays), (wanted_tables, wanted_arrays) = contents(store), expected
    assert tables == wanted_tables
    assert arrays.keys() == wanted_arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_allclose(array, wanted_arrays[name], rtol=2e-3, atol=1e-4)


# Each writing command, and at how many moments to interrupt it: 50 in all.
WRITERS = {
    "tokens": ("ingest tokens new --model {model} --corpus nouns", 5),
    "surprisal": ("ingest tokens new --model {causal} --corpus nouns --context document --surprisal", 3),
    "replace": ("ingest tokens bert --model {model} --corpus nouns --pool max --replace", 6),
    "types": ("ingest types new {inputs}/text.txt --model {model} --words 'SELECT noun FROM nouns'", 6),
    "averages": ("ingest types new --from bert --rows 'SELECT form word, token_id FROM tokens' --replace", 2),
    "vectors": ("ingest vectors static {inputs}/v.vec --replace", 4),
    "train": ("ingest train new {inputs}/text.txt --method ppmi --dim 4 --min-count 2 --subsample 0 --replace", 2),
    "corpus": ("ingest corpus new {inputs}/text.txt --replace", 2),
    "table": ("ingest table new {sample} --sentence sentence --target noun --replace", 2),
    "dataset": ("ingest dataset alternation {inputs}/alternation.csv --replace", 2),
    "view": ("ingest view new 'FROM nouns' --replace", 2),
    "into": ("sql 'FROM nouns' --into new --replace", 2),
    "save": ("map bert --targets nouns --components 2 --save new --replace", 2),
    "copy": ("copy {store}-copy", 6),
    "rm": ("rm bert --yes", 4),
}


@pytest.mark.parametrize("name", WRITERS)
def test_an_interrupted_command_leaves_a_sound_store_and_its_rerun_finishes(
    name, forked, sample_store, inputs, tiny_bert, tiny_gpt2
):
    template, moments = WRITERS[name]

    def fresh(label):
        store = shutil.copytree(sample_store, inputs / label)
        places = {"model": tiny_bert, "causal": tiny_gpt2, "inputs": inputs, "sample": SAMPLE, "store": store}
        written = Path(f"{store}-copy") if name == "copy" else store
        return store, written, ["-s", store, *(word.format(**places) for word in shlex.split(template))]

    _, written, command = fresh("unbroken")
    status, seconds, errors = forked(*command)
    assert status == 0, errors
    expected, original = contents(written), contents(sample_store)
    shares = (np.arange(moments) + np.random.default_rng(len(template)).random(moments)) / moments
    for i, share in enumerate(shares):
        for attempt in range(8):  # a command that ends before its signal has shown nothing, so send it sooner
            store, written, command = fresh(f"broken{i}-{attempt}")
            sent = signal.SIGINT if i % 2 else signal.SIGKILL
            status, _, errors = forked(*command, send=sent, after=share * seconds * 0.6**attempt)
            if status != 0:
                break
        assert status == -sent or "Aborted" in errors, errors
        assert "Traceback" not in errors.partition("Exception ignored")[0]  # as Python says of a finalizer
        assert sound(store)
        assert not (written / "catalog.duckdb").exists() or sound(written)
        if name == "replace":  # the old vectors or the new, never a mix
            now = contents(store)[1]["bert"]
            assert any(np.allclose(now, side[1]["bert"], 2e-3, 1e-4) for side in (original, expected))
        if name != "rm" or "bert" in ls(connect(store))["name"]:
            status, _, errors = forked(*command)
            assert status == 0, errors
        rm_leftovers(written)
        assert_same(written, expected)
        assert {path.name for path in written.glob("segments/*")} == connect(written).snapshot.segments()


@pytest.fixture
def small_segments(monkeypatch):
    monkeypatch.setitem(job_runner.FIRST_SIZE, "cpu", 1_500)
    monkeypatch.setattr(job_runner, "LARGEST_SIZE", 1_500)


def interrupt_after(monkeypatch, jobs):
    perform, left = job_runner.perform, iter(range(jobs))

    def performing(*arguments):
        if next(left, None) is None:
            monkeypatch.setattr(job_runner, "perform", perform)
            raise KeyboardInterrupt
        return perform(*arguments)

    monkeypatch.setattr(job_runner, "perform", performing)


def test_a_rerun_encodes_only_what_was_not_finished(db, tiny_bert, small_segments, monkeypatch):
    interrupt_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        ingest_tokens(db, "new", model=tiny_bert, corpus="nouns")
    [(held,)] = db.sql("SELECT rows FROM spaces WHERE name = 'new'").fetchall()
    [result] = ingest_tokens(db, "new", model=tiny_bert, corpus="nouns").rows()
    assert (result["reused"], result["encoded"]) == (held, 995 - held)
    assert 0 < held < 995


def test_adding_surprisal_resumes_also_without_the_option(db, tiny_gpt2, small_segments, monkeypatch):
    ingest_tokens(db, "new", model=tiny_gpt2, corpus="nouns")
    interrupt_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        ingest_tokens(db, "new", model=tiny_gpt2, corpus="nouns", surprisal=True)
    held = len(db.rows("surprisals"))
    [result] = ingest_tokens(db, "new", model=tiny_gpt2, corpus="nouns").rows()
    assert (result["encoded"], result["surprisals"]) == (0, 995 - held)
    assert 0 < held < 995 == len(db.rows("surprisals"))


def test_an_unfinished_type_space_is_hidden_listed_and_resumed(db, inputs, tiny_bert, small_segments, monkeypatch):
    def ingest():
        return ingest_types(db, "new", inputs / "text.txt", model=tiny_bert, words="SELECT noun FROM nouns")

    interrupt_after(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt):
        ingest()
    with pytest.raises(LexstoreError, match="unfinished"):
        db.vectors("new", ["seal"])
    assert [row["name"] for row in ls(db).rows() if row["kind"] == "leftovers"] == ["new"]
    [result] = ingest().rows()
    assert result["reused"] > 0
    assert result["reused"] + result["encoded"] == 136


def test_pace_keeps_a_segment_to_its_seconds():
    pace = job_runner.Pace(4_000)
    for rate in (50_000, 50_000, 50_000, 300):
        pace.observe(job_runner.Outcome(None, pace.size, pace.size / rate, 0, 0, None))
        assert pace.size <= rate * job_runner.SEGMENT_SECONDS
    assert pace.size == 300 * job_runner.SEGMENT_SECONDS


def test_pace_keeps_a_job_longer_than_the_windows_that_it_shares():
    pace = job_runner.Pace(4_000)
    pace.observe(job_runner.Outcome(None, 4_000, 600, 0, 0, None, shared_window=8_192))
    assert pace.size >= 4 * 8_192


def test_leftovers_are_listed_and_removed_but_not_while_their_run_lives(db):
    with writing(db, Space("new", "type", "m"), replace=False) as writer:
        writer.add_words(["a"], {0: np.ones((1, 4), np.float32)})
        assert rm_leftovers(db)["bytes"] == [0]
        with pytest.raises(LexstoreError, match="no entry"):
            rm(db, "new")
    assert db.vectors("new", ["a"]).tolist() == [[1] * 4]
    [segment] = db.snapshot.space("new").segments
    shutil.copytree(db.folder / "segments" / segment, db.folder / "segments" / f"{segment[:-4]}0000")
    assert ls(db)["kind"][-1] == "leftovers"
    assert rm_leftovers(db)["bytes"][0] > 0
    assert "leftovers" not in ls(db)["kind"]


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "cut": lambda path: path.write_bytes(path.read_bytes()[:-2]),
    "flipped": lambda path: path.write_bytes(b"\x01\x02\x03" + path.read_bytes()[3:]),
}


@pytest.mark.parametrize("harm", DAMAGE)
def test_damage_is_named_refused_and_rebuilt_alone(db, tiny_bert, small_segments, harm):
    ingest_tokens(db, "new", model=tiny_bert, corpus="nouns")
    before, chunks = db.vectors("new@2", "tokens"), db.snapshot.space("new").chunks[2]
    DAMAGE[harm](db.folder / chunks[1].path)
    assert [row["chunk"] for row in verify(db).rows() if row["status"] != "ok"] == [chunks[1].path]
    for read in (lambda: connect(db.folder).vectors("new@2", "tokens"), lambda: copy(db, "other", "new@2")):
        with pytest.raises(LexstoreError, match=chunks[1].segment):
            read()
    assert np.isfinite(db.vectors("new@1", "tokens")).all()
    rebuilt = ingest_tokens(db, "new", model=tiny_bert, rows="FROM tokens LIMIT 1")
    assert rebuilt["encoded"] == [chunks[1].shape[0]]
    np.testing.assert_allclose(db.vectors("new@2", "tokens"), before, rtol=2e-3, atol=1e-4)
    assert sound(db)
    assert not (db.folder / "segments" / chunks[1].segment).exists()


def test_damaged_types_imports_and_copies_are_rebuilt_by_their_commands(db, inputs, tiny_bert):
    commands = {
        (db.folder, "types"): lambda: ingest_types(db, "types", inputs / "text.txt", model=tiny_bert, words=["seal"]),
        (db.folder, "file"): lambda: ingest_vectors(db, "file", inputs / "v.vec"),
        (inputs / "small", "bert"): lambda: copy(db, inputs / "small", "bert@all"),
    }
    for (store, name), command in commands.items():
        command()
        before = contents(store)
        DAMAGE["flipped"](store / connect(store).snapshot.space(name).chunks[0][0].path)
        assert not sound(store)
        command()
        assert sound(store)
        assert_same(store, before)


@pytest.mark.parametrize("limit", [5_000, 200_000])
def test_a_disk_that_fills_up_gives_a_message_and_harms_nothing(forked, store, tiny_bert, limit):
    before = contents(store)
    command = ["-s", store, "ingest", "tokens", "bert", "--model", tiny_bert, "--corpus", "nouns", "--replace"]
    status, _, errors = forked(*command, file_limit=limit)
    assert status == 1
    assert "Free some space" in errors
    assert sound(store)
    assert_same(store, before)
    assert "leftovers" not in ls(connect(store))["kind"]


def test_a_job_that_the_disk_cannot_hold_is_refused(db, tiny_bert, monkeypatch):
    usage = shutil.disk_usage(db.folder)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage._replace(free=1000))
    with pytest.raises(LexstoreError, match=r"need 191 kB.*1 kB free"):
        ingest_tokens(db, "new", model=tiny_bert, corpus="nouns")


def test_a_read_only_store_is_read_and_refuses_writes(store):
    paths = [store, *store.rglob("*")]
    # Root obeys permissions only once it gives up the right to override them.
    obedient = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    for path in paths:
        path.chmod(0o555)
    try:
        runs = [
            subprocess.run([*obedient, LEXSTORE, *arguments], capture_output=True, text=True)
            for arguments in (["near", "bert", "--token", "2"], ["verify"], ["ingest", "view", "v", "SELECT 1"])
        ]
    finally:
        for path in paths:
            path.chmod(0o755)
    assert [run.returncode for run in runs] == [0, 0, 1]
    assert runs[2].stderr.startswith("Error: cannot write to")


def test_three_ingests_and_a_looping_reader_all_succeed(db, tiny_bert):
    command = [LEXSTORE, "ingest", "tokens", "--model", tiny_bert, "--corpus", "nouns", "--format", "json"]
    writers = [subprocess.Popen([*command, name], stdout=subprocess.PIPE) for name in ("a", "b", "b")]
    expected = db.vectors("bert", "nouns")
    while any(writer.poll() is None for writer in writers):
        assert np.array_equal(db.vectors("bert", "nouns"), expected)
    assert sorted(json.loads(writer.communicate()[0])[0]["encoded"] for writer in writers) == [0, 995, 995]
    for name in "ab":
        np.testing.assert_allclose(db.vectors(name, "nouns"), expected, rtol=2e-3, atol=1e-4)
    assert sound(db)


def test_a_call_that_a_replacement_overtakes_starts_again(db, add_words):
    add_words(db, "one", ["a"], [[1]])
    add_words(db, "two", ["a"], [[1]])
    attempts = []

    @one_snapshot
    def both(db):
        first = db.vectors("one", ["a"])
        if not attempts:
            for name in ("one", "two"):
                add_words(db, name, ["a"], [[2]], replace=True)
        attempts.append(first)
        return first.item(), sql(db, "SELECT vector('two', 'a')[1]").fetchall()[0][0]

    assert both(db) == (2, 2)
    assert len(attempts) == 2
