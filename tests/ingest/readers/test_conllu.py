import pytest
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.readers import files, word_lines
from lexstore.ingest.readers.conllu import read_conllu
from lexstore.ingest.readers.corpus_file import CONLLU, corpus_files
from lexstore.store.errors import LexstoreError


def row(number, form, head="_", misc="_"):
    return f"{number}\t{form}\t_\t_\t_\t_\t{head}\t_\t_\t{misc}\n"


def read(tmp_path, text, columns=None):
    (tmp_path / "file").write_bytes(text.encode())
    [file] = corpus_files(tmp_path / "file", columns=columns)
    return [sentence for batch in read_conllu(file) for sentence in batch]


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
        patch.setattr(word_lines, "BATCH_CHARS", 64)
        found = read(tmp_path_factory.mktemp("conllu"), "# newdoc id = é\n\n" + text, CONLLU)
    assert {sentence.document for sentence in found} <= {"é"}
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


def test_a_stray_line_at_the_top_does_not_make_a_treebank_plain_text(tmp_path):
    with pytest.raises(LexstoreError, match="line 1: CoNLL-U has 10 columns"):
        read(tmp_path, "My treebank\n" + row(1, "Go") + "\n")


def test_conllu_plus_is_read_by_its_own_columns_and_keeps_the_extra_ones(tmp_path):
    declared = "# global.columns = ID UPOS FORM MISC LEMMA PARSEME:MWE SEM:NE\n"
    rows = "1\tVERB\tGave\t_\tgive\t1:VPC\t_\n2\tADP\tup\tSpaceAfter=No\tup\t1\tO\n3\tPUNCT\t!\t_\t!\t_\t_\n"
    [sentence] = read(tmp_path, declared + rows)
    assert (sentence.text, sentence.lemmas, sentence.upos) == (
        "Gave up!",
        ["give", "up", "!"],
        ["VERB", "ADP", "PUNCT"],
    )
    assert sentence.misc == ["PARSEME:MWE=1:VPC", "SpaceAfter=No|PARSEME:MWE=1|SEM:NE=O", None]
    assert sentence.heads == sentence.xpos == [None] * 3
    with pytest.raises(LexstoreError, match="line 6: other columns begin here"):
        read(tmp_path, declared + rows + "\n" + declared.replace("UPOS FORM", "FORM UPOS") + rows)
    with pytest.raises(LexstoreError, match="with FORM for the word"):
        read(tmp_path, declared.replace("FORM", "WORD") + rows)


def test_conll_2003_gives_tags_and_documents(tmp_path):
    start = "-DOCSTART- -X- -X- O\n\n"
    first, second = read(tmp_path, f"{start}# # I-NP O\nLima NNP I-NP B-LOC\n\n{start}Go VB B-VP O\n")
    assert (first.text, first.xpos) == ("# Lima", ["#", "NNP"])
    assert first.misc == ["CHUNK=I-NP|NER=O", "CHUNK=I-NP|NER=B-LOC"]
    assert (first.document, second.document) == ("file#1", "file#2")


@pytest.mark.parametrize(
    "text",
    [
        "#elk\tO\nran\tB-X\n\nIt\tO\n.\tO\n",
        "# sent_id = 1\n1\t#elk\tO\t-\n2\tran\tB-X\t-\n\n1\tIt\tO\t-\n2\t.\tO\t-\n",
        "# a note on it\n#elk  NOUN\nran  VERB \n\nIt  PRON\n.  PUNCT\n",
        "#elk B\nran E\n\nIt S\n. S\n",
        "# a note\n#elk\nran\n\nIt\n.\n",
    ],
)
def test_a_word_on_each_line_gives_sentences(tmp_path, text):
    assert [sentence.forms for sentence in read(tmp_path, text)] == [["#elk", "ran"], ["It", "."]]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("0\tElks\tO\n1\tran\tO\n\n0\tGo\tO\n", "column_1,form,ner"),
        ("s1\tElks\tNNS\ns1\tran\tVBD\n\ns2\tGo\tVB\ns2\t.\t.\n", "column_1,form,xpos"),
        ("1\t1\tElks\tO\n1\t2\tran\tO\n\n2\t1\tGo\tO\n2\t2\ton\tO\n", "column_1,column_2,form,ner"),
        ("NNS\tElks\nVBD\tran\n.\t.\n\nVB\tGo\n", "xpos,form"),
        ("Elks said OK\nran saw NASA\n\nHe likes TV\nShe left UK\n", "form,column_2,xpos"),
        ("Elks\nran\n\nOwls\nflew\n", "form"),
        ("Elks NNS\nran VBD\noff RP\n", "form,xpos"),
    ],
)
def test_lines_that_may_be_words_or_sentences_are_refused_with_the_option(tmp_path, text, columns):
    with pytest.raises(LexstoreError, match=f"a word on each line.*--columns {columns}\\. .*--columns text"):
        read(tmp_path, text)
    assert read(tmp_path, text, columns)[0].forms[:2] == ["Elks", "ran"]
    assert corpus_files(tmp_path / "file", columns="text")[0].is_plain


@pytest.mark.parametrize(
    "text",
    [
        "# A heading\n1 in 10 dogs bark.\n",
        "I like U-Boats\n",
        "I saw elks.\nI saw owls.\nI saw yaks.\n",
        "The dog ran\nThe cat sat\n\nThe owl flew\n",
        "1\tHi.\n2\tGo.\n",
        "",
        "elk\nowl\n.\nyak\n\n",
        "Dogs bark .\nCats purr .\n\nOwls hoot .\n",
        "THE DOG RAN\nA CAT SAT\nAN OWL FLEW\n",
        "It ran.\tPOS\nIt sat.\tNEG\nIt fell.\tNEG\n",
        "小猫在睡觉，小狗在叫。\n天黑了。\n\n我们回家了。\n",
        "天黑了。\n下雨了。\n\n我们回家了。\n",
    ],
)
def test_plain_text_is_not_taken_for_columns(tmp_path, text):
    (tmp_path / "file.conllu").write_text(text, "utf-8")
    assert corpus_files(tmp_path / "file.conllu")[0].is_plain


@pytest.mark.parametrize(
    ("text", "columns", "message"),
    [
        ("word\ttag\nElks\tO\n.\tO\n\nGo\tO\n", None, "names of its columns"),
        ("word\ttag\nElks\tO\n", "form,tag", "names of its columns"),
        ("<s>\nThe\tDT\tthe\nelk\tNN\telk\n</s>\n", None, "vertical file.*--columns"),
    ],
)
def test_a_header_and_markup_do_not_become_words(tmp_path, text, columns, message):
    with pytest.raises(LexstoreError, match=message):
        read(tmp_path, text, columns)


def test_words_like_comments_are_kept_and_the_inferred_columns_are_shown(tmp_path, caplog):
    caplog.set_level("INFO", "lexstore")
    sentences = read(tmp_path, "-DOCSTART-\n\nElks\tO\nran\tO\n\n# newdoc\n#a=b\tO\n#newdoc\tO\nGo\tO\n")
    assert [sentence.forms for sentence in sentences] == [["Elks", "ran"], ["#a=b", "#newdoc", "Go"]]
    assert "--columns form,ner. It starts: Elks ran\n" in caplog.text


def test_a_tagged_file_with_a_faulty_line_is_not_taken_for_plain_text(tmp_path):
    with pytest.raises(LexstoreError, match="line 5: FORM NER are due, and this line has 1"):
        read(tmp_path, "Owls O\nleft O\n\nLima B-LOC\nfell\n")


def test_withheld_text_is_reported(tmp_path, caplog):
    assert len(read(tmp_path, row(1, "_") + row(2, "_") + "\n" + row(1, "_") + row(2, "a"))) == 2
    assert "every word is _ in 1 sentences" in caplog.text
