import bz2
import gzip
import io
import lzma
import zipfile
from pathlib import Path

import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.readers import files
from lexstore.ingest.readers.files import lines, source_names, text_blocks
from lexstore.store.errors import LexstoreError

TEXT = "word\ncafé “naïve”\n\nŒuvre – 5 €\n"


def read(tmp_path, data, advance=None, encoding=None):
    (tmp_path / "file").write_bytes(data)
    return "".join(text_blocks(tmp_path / "file", advance, encoding))


def zipped(data, *others):
    saved = io.BytesIO()
    with zipfile.ZipFile(saved, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("folder/", "")
        for name in ("folder/file", "__MACOSX/folder/._file", *others):
            archive.writestr(name, data)
    return saved.getvalue()


PACKERS = [gzip.compress, bz2.compress, lzma.compress, zipped]


@pytest.mark.parametrize("pack", [bytes, *PACKERS])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_every_way_of_saving_gives_the_same_text(tmp_path, ending, pack):
    saved = TEXT.replace("\n", ending)
    assert read(tmp_path, pack(saved.encode())) == TEXT
    assert read(tmp_path, pack(saved.encode("cp1252")), encoding="cp1252") == TEXT


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_gives_the_encoding_also_in_joined_files(tmp_path, encoding):
    data = ("\ufeff" + TEXT).encode(encoding)
    assert read(tmp_path, data * 2) == TEXT * 2
    assert read(tmp_path, data, encoding="cp1252") == TEXT


@pytest.mark.parametrize(("word", "encoding"), [("źdźbło", "cp1250"), ("café", "cp1252"), ("犬", "shift_jis")])
def test_another_encoding_is_never_guessed(tmp_path, word, encoding):
    data = f"word\r\n{word}\r\n".encode(encoding)
    with pytest.raises(LexstoreError, match=r"line 2: not text in UTF-8.*--encoding.*Excel on Windows.*cp1252"):
        read(tmp_path, data)
    assert read(tmp_path, data, encoding=encoding) == f"word\n{word}\n"


def test_a_line_of_megabytes_may_be_cut_inside_a_character(tmp_path):
    text = "a" + "漢" * 1_000_000 + "\n"
    assert read(tmp_path, text.encode()) == text


@given(st.text("ab é漢😀\r\n", max_size=60), st.sampled_from(["utf-8", "utf-16"]))
def test_lines_are_those_that_python_reads_wherever_blocks_end(tmp_path_factory, text, encoding):
    path = tmp_path_factory.mktemp("text") / "file"
    path.write_bytes(text.encode(encoding))
    with pytest.MonkeyPatch.context() as patch, path.open(encoding=encoding) as oracle:
        patch.setattr(files, "BLOCK_BYTES", 8)
        assert list(lines(path)) == [(n, line.removesuffix("\n")) for n, line in enumerate(oracle, 1)]


FAULTS = {
    "mixed": ("a\ncafé\n".encode() + "café\n".encode("cp1252"), None, "line 3: not text"),
    "mixed late": (("é\n" * 500_000).encode() + b"caf\xe9\n", None, "line 500001: not text"),
    "cut in a character": ("a\né".encode()[:-1], None, "line 2: not text"),
    "binary": (b"a\nb\n\x00\x01\x02", None, "line 3: holds a NUL"),
    "no mark": ("word\n".encode("utf-16-le"), None, "line 1: .*--encoding utf-16-le"),
    "no mark, though named": ("word\n".encode("utf-16-le"), "utf-16", "line 1: not text in UTF-16"),
    "not in cp1252": (b"a\n\x81", "cp1252", "line 2: not text in CP1252"),
    "unknown encoding": (b"a", "ansi-1", "'ansi-1' is unknown"),
    "no encoding of text": (b"a", "zip", "'zip' is unknown"),
    "zip of two": (zipped(b"a", "more"), None, r"an archive of 2 files \(folder/file, more\)"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_what_cannot_be_read_rightly_is_refused(tmp_path, fault):
    data, encoding, message = FAULTS[fault]
    with pytest.raises(LexstoreError, match=message):
        read(tmp_path, data, encoding=encoding)


@pytest.mark.parametrize("pack", PACKERS)
def test_a_packed_file_that_is_cut_or_swells_is_refused(tmp_path, monkeypatch, pack):
    with pytest.raises(LexstoreError, match="cut short"):
        read(tmp_path, pack(TEXT.encode())[:-9])
    monkeypatch.setattr(files, "PACKING_ALLOWANCE", 100_000)
    with pytest.raises(LexstoreError, match="unpacks to over 200 times"):
        read(tmp_path, pack(b"\n" * 2_000_000))


def zstd(data):
    return pa.compress(data, "zstd", asbytes=True)


@pytest.mark.parametrize("pack", [gzip.compress, bz2.compress, lzma.compress, zstd])
def test_a_file_of_several_streams_loads_whole_or_is_refused(tmp_path, pack):
    first, second = pack(b"one\n"), pack(b"two\n")
    assert read(tmp_path, first + pack(b"") + second) == "one\ntwo\n"
    for damaged in b"?" + second[1:], second[:4] + b"\xff" * 9 + second[13:], second[:-3], second[:2]:
        with pytest.raises(LexstoreError, match="cut short or damaged"):
            read(tmp_path, first + damaged)


@pytest.mark.parametrize("padding", [4, 20_000])
def test_xz_may_have_zeros_after_each_stream(tmp_path, padding):
    assert read(tmp_path, (lzma.compress(TEXT.encode()) + bytes(padding)) * 2) == TEXT * 2


def test_files_are_named_by_as_much_of_their_path_as_tells_them_apart():
    assert source_names([Path("a/x.tsv"), Path("b/y.tsv")]) == ["x.tsv", "y.tsv"]
    assert source_names([Path("all/a/x.tsv"), Path("all/b/../b/x.tsv")]) == ["a/x.tsv", "b/x.tsv"]


def test_a_missing_file_and_a_folder_are_named(tmp_path):
    with pytest.raises(LexstoreError, match="absent does not exist"):
        list(lines(tmp_path / "absent"))
    with pytest.raises(LexstoreError, match="is a folder"):
        list(lines(tmp_path))


def test_progress_adds_up_to_the_size_on_disk(tmp_path):
    data, steps = gzip.compress("\n".join(map(str, range(400_000))).encode(), 1), []
    read(tmp_path, data, steps.append)
    assert len(steps) > 1
    assert sum(steps) == len(data)


def test_a_line_past_the_limit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARS", 3_000_000)
    with pytest.raises(LexstoreError, match="line 2: longer than the limit"):
        read(tmp_path, b"a\n" + b"b" * 3_000_001)
