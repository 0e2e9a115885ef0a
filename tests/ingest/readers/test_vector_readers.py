"""The readers of word vectors, against gensim and against files written out here."""

import bz2
import gzip
import io
import lzma
import pickle
import struct

import h5py
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.readers import files
from lexstore.ingest.readers.vectors import vector_blocks, vector_format
from lexstore.ingest.readers.vectors_fasttext import open_fasttext
from lexstore.store.errors import LexstoreError


def gzipped(content):
    """Without a timestamp: parameters name their tests, and parallel workers must collect the same names."""
    return gzip.compress(content, mtime=0)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """The words and vectors of a file with this content, under a name that tells nothing."""
    path = tmp_path_factory.mktemp("vectors") / "file"

    def read(content, encoding=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        blocks = list(vector_blocks(path, encoding=encoding))
        return [word for block in blocks for word in block.words], np.vstack([b.vectors for b in blocks])

    return read


@pytest.fixture(scope="module")
def gensim():
    return pytest.importorskip("gensim.models")


def binary(records, end=b"", count=None):
    body = b"".join(key + b" " + np.array(vector, "<f4").tobytes() + end for key, vector in records)
    return b"%d %d\n" % (count or len(records), len(records[0][1])) + body


@pytest.mark.parametrize(
    ("name", "kind", "options"),
    [
        ("spacy-lg-subset.bin", "word2vec", {"binary": True}),
        ("formats/euclidean_vectors.bin", "word2vec", {"binary": True}),
        ("formats/word2vec_pre_kv_c", "text", {}),
        ("formats/lee_fasttext.vec", "text", {}),
        ("formats/test_glove.txt", "text", {"no_header": True}),
        ("formats/glove.6B.300d.sample.txt.gz", "text", {"no_header": True}),
    ],
)
def test_published_files_equal_gensims_reading(data, read, gensim, name, kind, options):
    path = data / "vectors" / name
    expected = gensim.KeyedVectors.load_word2vec_format(str(path), **options)
    words, vectors = read(path.read_bytes())
    assert (vector_format(path), words, vectors.dtype) == (kind, expected.index_to_key, np.float32)
    np.testing.assert_array_equal(vectors, expected.vectors)


@pytest.mark.parametrize("pack", [bytes, bz2.compress])
@pytest.mark.parametrize("name", ["lee_fasttext.bin", "lee_fasttext_new.bin"])
def test_fasttext_models_equal_gensims_reading(data, read, gensim, name, pack):
    path = data / "vectors/formats" / name
    expected = gensim.fasttext.load_facebook_vectors(str(path))
    words, vectors = read(pack(path.read_bytes()))
    assert words == expected.index_to_key
    np.testing.assert_allclose(vectors, expected.vectors, atol=1e-6, rtol=0)


@pytest.mark.parametrize(("shortest", "longest"), [(3, 6), (1, 2), (5, 5)])
def test_fasttext_builds_unseen_words_as_gensim_does(tmp_path, gensim, shortest, longest):
    trained = gensim.FastText(
        [["café", "собака", "犬", "dog"]],
        vector_size=5,
        min_count=1,
        min_n=shortest,
        max_n=longest,
        bucket=97,
    )
    gensim.fasttext.save_facebook_model(trained, str(tmp_path / "model"))
    unseen = ["cafés", "кошка", "🐕猫犬", "hot dog"]
    with open_fasttext(tmp_path / "model") as model:
        blocks = [*model.known(range(4)), *model.unseen([*unseen, "ox"])]
    assert blocks[1].words == (unseen if shortest == 5 else [*unseen, "ox"])
    for block in blocks:
        np.testing.assert_allclose(block.vectors, trained.wv[block.words], atol=1e-6, rtol=0)


def test_a_cut_fasttext_model_and_a_classifier_are_refused(data, read):
    content = (data / "vectors/formats/lee_fasttext_new.bin").read_bytes()
    for size in (6, 70, 5_000, 60_000):
        with pytest.raises(LexstoreError, match="cut short"):
            read(content[:size])
    with pytest.raises(LexstoreError, match="classifier"):
        read(content[:36] + struct.pack("<i", 3) + content[40:])


@pytest.mark.parametrize("header", ["", "9 2\n"])
def test_the_last_fields_are_the_vector_and_the_rest_is_the_key(read, header):
    keys = ["Apollo 11", "ice cream", "a\xa0b", "\x85", "nan", '"', "007", ". . .", "Web 2.0"]
    words, vectors = read(header + "".join(f"{key} {i} 4\n" for i, key in enumerate(keys)))
    assert words == keys
    assert vectors.tolist() == [[i, 4] for i in range(9)]


@pytest.mark.parametrize(
    "content",
    [
        "2 2\r\ncafé 0.5 -1 \r\ndog 2.5e-1 +3 \r\n",
        "\ufeff2 2\ncafé 0.5 -1\ndog .25 3",
        "\n  café  0.5   -1\n\n \ndog\t0.25\t3\t\n\n",
        "café\t0,5\t-1\ndog\t2,5E-01\t3\n",
        "2\t2\t\r\ncafé\t0.5\t-1\r\ndog\t0.25\t3\r\n".encode("utf-16"),
        bz2.compress("café 0.5 -1\ndog 0.25 3\n".encode()),
        lzma.compress(binary([("café".encode(), [0.5, -1]), (b"dog", [0.25, 3])])),
        gzipped("café 0.5 -1\ndog 0.25 3\n".encode()),
        gzipped(binary([("café".encode(), [0.5, -1]), (b"dog", [0.25, 3])])),
    ],
)
def test_every_way_to_save_a_file_gives_the_same_vectors(read, content):
    words, vectors = read(content)
    assert (words, vectors.tolist()) == (["café", "dog"], [[0.5, -1], [0.25, 3]])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a 1 2\nb 1 2\nc 1\n", "line 3 .* 2 finite numbers, but it has 1"),
        ("3 2\né 0.1\nb 1 2\nc 1 2\n", "line 2 .* it has 1"),
        ("a 1 2\n\nb 1 2\nc -0.412 1 2\n", "line 4 .* it has 3"),
        ("1 2\na 0.123 0.456 0.789\n", "line 2 .* it has 3"),
        ("a 1 2\nb nan 2\n", "line 2 .* 'nan' is not one"),
        ("a 1 2\nb 1 1e39\n", "line 2 .* '1e39' is not one"),
        ("a 1 2\nb 1 2\nc 1 #N/A\n", "line 3 .* '#N/A' is not one"),
        ("a 1.5 2\nb 1,234 2\n", "line 2 .* decimal mark"),
        ("3 2\na 1 2\nb 1 2\n", "line 1: announces 3 vectors, but the file has 2"),
        ("1 2\na 1 2\nb 1 2\n", "announces 1 vectors, but the file has 2"),
        ("a" + " 1" * 70_000, "limit is 1 to 65,536"),
        (b"1 999999999999\na \0\0", "limit is 1 to 65,536"),
        ("", "no word vectors"),
        ("0 300\n", "no word vectors"),
        ("a,1,2\n", "no word vectors"),
        (binary([(b"a", [1, 2]), (b"b", [3, 4])])[:-3], "cut short or damaged after 1"),
        (binary([(b"a", [1, 2]), (b"b", [3, 4])], count=1), "goes on after them"),
        (binary([(b"a", [1, 2]), (b"b", [3, 4])], b"\n").replace(b"\n", b"\r\n"), "line endings were changed"),
        (binary([(b"a", [1, 2]), (b"b", [np.inf, 4])]), "'b' has a value that is not a finite"),
        (gzipped(b"a 1 2\n" * 99)[:-9], "cut short"),
        (pickle.dumps({"a": [1.0]}), "pickle"),
        (gzipped(pickle.dumps({"a": [1.0]}, protocol=2)), "pickle"),
        ("0.5\t-1.25\t3\n-0.75\t2\t1\n", "rows of 3 numbers, and no words"),
        ("0 1 0\n0 2 1\n", "rows of 3 numbers, and no words"),
        ("dog 1 2\ncafé 1 2\n".encode("cp1252"), "line 2: not text in UTF-8.*--encoding"),
        ("é 1 2\n".encode() + "crème 1 2\n".encode("cp1252"), "line 2: not text in UTF-8"),
    ],
    ids=lambda value: repr(value[:24]),
)
def test_a_faulty_file_gets_its_place_and_cause(read, content, message):
    with pytest.raises(LexstoreError, match=message):
        read(content)


def test_order_and_line_numbers_hold_across_blocks(read, monkeypatch):
    monkeypatch.setattr(files, "BLOCK_BYTES", 64)
    text = "".join(f"w{i} {i} 0.5\n" for i in range(300))
    words, vectors = read(text)
    assert (words, vectors[:, 0].tolist()) == ([f"w{i}" for i in range(300)], list(range(300)))
    with pytest.raises(LexstoreError, match="line 301 "):
        read(f"{text}bad 1\n{text}")


def test_keys_cut_inside_a_character_are_repaired_and_stay_apart(tmp_path):
    (tmp_path / "f").write_bytes(binary([(b"caf\xc3", [1]), (b"caf", [2]), (b"caf\xe2\x82", [3])], b"\n"))
    (block,) = vector_blocks(tmp_path / "f")
    assert block.words == [r"caf\xc3", "caf", r"caf\xe2\x82"]
    assert block.repaired == (r"caf\xc3", r"caf\xe2\x82")


@given(
    keys=st.lists(st.text(st.characters(codec="utf-8", exclude_characters=" \n"), min_size=1), min_size=1),
    end=st.sampled_from([b"", b"\n"]),
    seed=st.integers(0, 1000),
)
def test_binary_records_survive_any_bytes_and_any_cut_between_blocks(read, keys, end, seed):
    awkward = np.random.default_rng(seed).choice(list(b" \n\r\x001"), (len(keys), 20)).astype(np.uint8)
    awkward[:, 0] = 0
    expected = awkward.view("<f4")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_BYTES", 16)
        words, vectors = read(binary([(k.encode(), v) for k, v in zip(keys, expected, strict=True)], end))
    assert words == keys
    np.testing.assert_array_equal(vectors, expected)


@given(
    start=st.sampled_from([b"", b"2 2\n", b"a 1 2\n", struct.pack("<2i", 793712314, 12)]),
    rest=st.binary() | st.text(" \t\n\v-+.,e01a\xa0").map(str.encode),
)
def test_any_content_gives_finite_vectors_or_a_message(read, start, rest):
    try:
        words, vectors = read(start + rest)
    except LexstoreError as error:
        assert "file" in str(error)
    else:
        assert len(words) == len(vectors) and np.isfinite(vectors).all()


@pytest.mark.parametrize("corner", ["", "word"])
def test_a_data_frames_row_of_column_numbers_is_no_vector(read, corner):
    words, vectors = read("\t".join([corner, *map(str, range(12))]) + "\nword" + "\t0.5" * 12)
    assert (words, vectors.tolist()) == (["word"], [[0.5] * 12])


def test_keys_may_be_ids_or_in_another_encoding(read):
    assert read("7 0.5 1\n3 0.25 2\n")[0] == ["7", "3"]
    assert read("2 2\n0.5 0.5 1\n1.5 0.25 2\n")[0] == ["0.5", "1.5"]
    assert read("żółw 0.5 1\n".encode("cp1250"), "cp1250")[0] == ["żółw"]


def test_a_cut_key_is_repaired_in_text_as_in_a_binary_file(read, tmp_path):
    records = [("γάτα".encode(), [1, 2]), ("σκύλος".encode()[:-1], [3, 4]), ("子犬".encode()[:-1], [5, 6])]
    (tmp_path / "binary").write_bytes(binary(records))
    (tmp_path / "text").write_bytes(b"".join(b"%s %d %d\n" % (key, *vector) for key, vector in records))
    [expected], [found] = (vector_blocks(tmp_path / name) for name in ("binary", "text"))
    assert (found.words, found.repaired) == (expected.words, (r"σκύλο\xcf", r"子\xe7\x8a"))
    with pytest.raises(LexstoreError, match=r"line 2: .*--encoding"):
        read("γάτα 1 2\n".encode() + b"caf\xe9 1 2\n")
    assert read(b"caf\xc3 1 2\n", "utf8")[0] == [r"caf\xc3"]


def hdf5(**datasets):
    saved = io.BytesIO()
    with h5py.File(saved, "w") as file:
        file.update(datasets)
    return saved.getvalue()


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_hdf5_may_hold_a_matrix_and_its_words(read, pack):
    matrix, keys = np.array([[1, 2], [3, 4]], np.int8), np.array(["élan".encode(), b"owl"])
    from_pandas = {"m/axis0": [b"x", b"y"], "m/axis1": keys, "m/block0_values": matrix}
    for datasets in from_pandas, {"words": ["élan", "owl"], "vectors": matrix.astype(float)}:
        words, vectors = read(pack(hdf5(**datasets)))
        assert (words, vectors.tolist()) == (["élan", "owl"], [[1, 2], [3, 4]])
    with pytest.raises(LexstoreError, match="a layout that is not read"):
        read(pack(hdf5(vectors=matrix)))
