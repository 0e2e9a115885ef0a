import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.readers import files
from lexstore.ingest.readers.files import lines, text_blocks
from lexstore.store.errors import LexstoreError

TEXT = "word\ncafé “naïve”\n\nŒuvre – 5 €\n"


def read(tmp_path, data, advance=None):
    (tmp_path / "file").write_bytes(data)
    return "".join(text_blocks(tmp_path / "file", advance))


@pytest.mark.parametrize("packed", [False, True])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_every_way_of_saving_gives_the_same_text(tmp_path, encoding, ending, packed):
    data = TEXT.replace("\n", ending).encode(encoding)
    assert read(tmp_path, gzip.compress(data) if packed else data) == TEXT


def test_big_endian_utf16_and_marks_inside_joined_files_are_read(tmp_path):
    assert read(tmp_path, ("\ufeff" + TEXT).encode("utf-16-be")) == TEXT
    assert read(tmp_path, TEXT.encode("utf-8-sig") * 2) == TEXT * 2


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_a_late_first_accent_settles_the_encoding(tmp_path, encoding):
    text = "plain words\n" * 200_000 + "café\n"
    assert read(tmp_path, text.encode(encoding)) == text


@given(st.text("ab é漢😀\r\n", max_size=60), st.sampled_from(["utf-8", "utf-16"]))
def test_lines_are_those_that_python_reads_wherever_blocks_end(tmp_path_factory, text, encoding):
    path = tmp_path_factory.mktemp("text") / "file"
    path.write_bytes(("é\n" * 4 + text).encode(encoding))
    with pytest.MonkeyPatch.context() as patch, path.open(encoding=encoding) as oracle:
        patch.setattr(files, "BLOCK_BYTES", 8)
        assert list(lines(path)) == [(n, line.removesuffix("\n")) for n, line in enumerate(oracle, 1)]


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ("a\ncafé\n".encode() + "café\n".encode("cp1252"), "line 2: not text"),
        (("é\n" * 500_000).encode() + b"caf\xe9\n", "line 500001: not text"),
        ("word\nсобака\n".encode("cp1251"), "line 2: not text"),
        (b"a\nb\n\x00\x01\x02", "line 3: not text"),
        (gzip.compress(TEXT.encode())[:-9], "cut short"),
    ],
    ids=["mixed", "mixed late", "cyrillic", "binary", "cut gzip"],
)
def test_what_cannot_be_read_rightly_is_refused(tmp_path, data, message):
    with pytest.raises(LexstoreError, match=message):
        read(tmp_path, data)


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


def test_long_lines_and_gzip_bombs_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_LINE_CHARS", 3_000_000)
    monkeypatch.setattr(files, "GZIP_ALLOWANCE", 1_000_000)
    with pytest.raises(LexstoreError, match="line 2: longer than the limit"):
        read(tmp_path, b"a\n" + b"b" * 3_000_001)
    with pytest.raises(LexstoreError, match="unpacks to over 200 times"):
        read(tmp_path, gzip.compress(b"\n" * 30_000_000))
