import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.readers import files
from lexstore.ingest.readers.conllu import is_conllu, read_conllu
from lexstore.store.errors import LexstoreError


def row(number, form, head="_", misc="_"):
    return f"{number}\t{form}\t_\t_\t_\t_\t{head}\t_\t_\t{misc}\n"


def read(tmp_path, text):
    (tmp_path / "file").write_bytes(text.encode())
    return list(read_conllu(tmp_path / "file"))


def covered(sentence):
    return [sentence.text[start:end] for start, end in sentence.spans]


def test_annotations_are_read_and_an_underscore_is_null(tmp_path):
    [sentence] = read(
        tmp_path,
        "# sent_id = s1\n# text = Dogs  ran\n"
        "1\tDogs\tdog\tNOUN\tNNS\tNumber=Plur\t2\tnsubj\t_\t_\n2\tran\trun\tVERB\t_\t_\t0\troot\t_\tA=b\n\n",
    )
    assert (sentence.sent_id, sentence.text, sentence.spans) == ("s1", "Dogs  ran", [(0, 4), (6, 9)])
    assert (sentence.lemmas, sentence.upos, sentence.xpos) == (
        ["dog", "run"],
        ["NOUN", "VERB"],
        ["NNS", None],
    )
    assert (sentence.heads, sentence.deprels) == ([2, 0], ["nsubj", "root"])
    assert (sentence.feats, sentence.misc) == (["Number=Plur", None], [None, "A=b"])


def test_words_that_do_not_spell_their_token_each_take_all_of_it(tmp_path):
    [sentence] = read(tmp_path, row("1-2", "im") + row(1, "in") + row(2, "dem") + row(3, "Haus") + row(3.1, "_"))
    assert (sentence.text, sentence.forms) == ("im Haus", ["in", "dem", "Haus"])
    assert covered(sentence) == ["im", "im", "Haus"]


def test_words_that_spell_their_token_divide_it(tmp_path):
    rows = row("1-2", "I'm") + row(1, "I") + row(2, "'m") + row("3-4", "don't", misc="SpaceAfter=No")
    [sentence] = read(tmp_path, rows + row(3, "do") + row(4, "n't") + row(5, "!"))
    assert (sentence.text, covered(sentence)) == ("I'm don't!", ["I", "'m", "do", "n't", "!"])


def test_odd_forms_are_kept_as_written(tmp_path):
    [sentence] = read(tmp_path, (row(1, "_") + row(2, "#") + row(3, "10 000")).rstrip("\n"))
    assert sentence.forms == covered(sentence) == ["_", "#", "10 000"]


def test_a_text_that_the_words_do_not_spell_gives_way_to_them(tmp_path, caplog):
    [sentence] = read(tmp_path, "# text = Start here\n" + row(1, "art") + row(2, "here"))
    assert (sentence.text, covered(sentence)) == ("art here", ["art", "here"])
    assert "differs from the words in 1 sentences" in caplog.text


def test_a_file_that_went_through_a_spreadsheet_reads_the_same(tmp_path):
    clean = "# text = a b\n" + row(1, "a", 2) + row(2, "b", 0) + "\n" + row(1, "c", 0)
    saved = "\ufeff\n" + clean.replace("b\n", "b\t\t\t\n").replace("\n\n", "\n\t\t\n \n").replace("_\n", "_ \t\n")
    assert read(tmp_path, saved.replace("\n", "\r\n")) == read(tmp_path, clean)


@given(st.lists(st.lists(st.tuples(st.text("ab_#é", min_size=1), st.booleans()), min_size=1), max_size=4))
def test_spans_cover_the_forms_wherever_blocks_end(tmp_path_factory, sentences):
    text = "\n".join(
        "".join(row(n, form, misc="SpaceAfter=No" if joined else "_") for n, (form, joined) in enumerate(words, 1))
        for words in sentences
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(files, "BLOCK_BYTES", 64)
        found = read(tmp_path_factory.mktemp("conllu"), "# é\n" + text)
    assert [covered(sentence) for sentence in found] == [[form for form, _ in words] for words in sentences]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (row(1, "a") + row(1, "b"), "line 5: the ID is '1' where 2 is due"),
        (row(1, "a").replace("\t", " "), "line 4: CoNLL-U has 10 columns"),
        (row(1, "a") + row(2, "b", 7), "line 5: HEAD is '7'"),
        (row(1, "a", "x"), "line 4: HEAD is 'x'"),
        (row("1-3", "ab") + row(1, "a"), "line 4: this range runs past"),
        (row(1, ""), "line 4: a word has an empty FORM"),
        (row(1, "a" * 10_001), "line 3: a word of 10,001 characters is over the limit"),
    ],
    ids=["ids", "spaces", "far head", "head", "range", "empty", "long"],
)
def test_a_fault_is_named_with_its_line(tmp_path, rows, message):
    with pytest.raises(LexstoreError, match=message):
        read(tmp_path, row(1, "fine") + "\n# comment\n" + rows)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("# newdoc\n\n" + row(1, "a"), True),
        ("# A heading\n1 in 10 dogs bark.\n", False),
        ("1\tHi.\n", False),
        ("", False),
    ],
)
def test_the_format_is_told_by_content(tmp_path, text, expected):
    (tmp_path / "file.txt").write_text(text)
    assert is_conllu(tmp_path / "file.txt") is expected
