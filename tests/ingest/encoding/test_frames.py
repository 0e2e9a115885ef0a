import numpy as np
import pytest

from lexstore.ingest import encode, ingest_types
from lexstore.ingest.encoding.frames import BUILT_IN
from lexstore.query import connect, get, show
from lexstore.store import LexstoreError

CLOSE = {"rtol": 2e-3, "atol": 2e-3}


def in_frames(oracle, word, frames):
    """(layers, dim): the mean over the frames of the mean over the phrase's words."""
    means = []
    for frame in frames:
        spans, start = [], frame.index("{}")
        for part in word.split():
            spans.append((start, start + len(part)))
            start += len(part) + 1
        means.append(oracle.words(frame.replace("{}", word), spans).mean(1))
    return np.mean(means, 0)


@pytest.mark.parametrize("frames", [(), ("{}",), ("The seal saw {a} {}-like seal.", "{} swam")])
def test_a_word_list_alone_gives_the_mean_over_the_frames(tiny_gpt2, oracle, frames, caplog):
    words = ["seal", "Seal", "steel beams"]
    [result] = ingest_types(None, "s", model=tiny_gpt2, words=[*words, " "], frame=frames).rows()
    assert (result["encoded"], result["without_contexts"]) == (3, 1)
    assert ("English" in caplog.text) == (not frames)
    expected = [in_frames(oracle(tiny_gpt2, bos=True), word, frames or BUILT_IN) for word in words]
    np.testing.assert_allclose(get(connect(), "s@all", words).array, np.stack(expected, 1), **CLOSE)


def test_later_words_get_the_frames_of_their_space(db, tiny_bert, cli):
    command = ["ingest", "types", "s", "--model", tiny_bert, "--words"]
    cli(*command, "SELECT 'seal'", "--frame", "A {} swam.", "--frame", "{}")
    assert "English" not in cli(*command, "SELECT 'bat'").output
    expected = (encode(tiny_bert, "A bat swam.").array[-1, 1] + encode(tiny_bert, "bat").array[-1, 0]) / 2
    np.testing.assert_allclose(db.vectors("s", ["bat"])[0], expected, **CLOSE)
    assert [row["value"] for row in show(db, "s").rows() if row["property"] == "frame"] == ["A {} swam.", "{}"]
    cli(*command, "SELECT 'fox'", "--frame", "{}", "--frame", "A {} swam.")
    assert "was made with frames" in cli(*command, "SELECT 'owl'", "--frame", "{}", fails=True).output
    assert "English" in cli(*command, "SELECT 'owl'", "--replace").output


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"frame": "No gap."}, "has none"),
        ({"frame": ["{} and {}"]}, "has 2"),
        ({"frame": "{}", "files": "text.txt"}, "no use for --frame"),
        ({"contexts": 5, "seed": 1}, "no use for --contexts, --seed"),
        ({"contexts": 2.5, "files": "text.txt"}, "--contexts must be a whole number"),
        ({"layers": "none"}, "needs a layer"),
        ({"words": [" "]}, "blank"),
        ({"words": ["犬", "猫", "鳥"]}, "does not know 3 of 3"),
    ],
)
def test_mistakes_get_a_message(db, tiny_bert, tmp_path, options, message):
    (tmp_path / "text.txt").write_text("A seal swam.")
    with pytest.raises(LexstoreError, match=message):
        ingest_types(db, "s", **{"model": tiny_bert, "words": ["seal"]} | options)


def test_a_space_from_text_is_not_extended_with_frames(db, tiny_bert, tmp_path):
    (tmp_path / "text.txt").write_text("A seal swam.")
    ingest_types(db, "s", "text.txt", model=tiny_bert, words=["seal"])
    with pytest.raises(LexstoreError, match="made from text files"):
        ingest_types(db, "s", model=tiny_bert, words=["bat"])
