"""Sentences that form a document are read as one text."""

import numpy as np
import pytest

from lexstore.ingest.readers.sentences import cut

STORY = ["The seal broke.", "Hi", "The seal broke.", "I don't know."]


@pytest.fixture(params=["bert", "gpt2"])
def model(request):
    return request.getfixturevalue(f"tiny_{request.param}")


def test_a_document_that_fits_equals_transformers_on_its_text_and_no_other(model, reader, oracle):
    found = reader(model)([*STORY, "She wrote twice.", "Hi", "Hi"], documents=[7, 7, 7, 7, 2, 2, 7])
    plain = oracle(model, bos=model.name == "gpt2")
    texts = [" ".join(STORY), "She wrote twice. Hi", "Hi"]
    expected = np.hstack([plain.words(text, cut(text).spans) for text in texts])
    assert oracle.errors(found.vectors, expected).max() < 1e-4


def test_a_long_document_is_read_in_windows_that_do_not_depend_on_the_targets(model, reader, sentences):
    read, story = reader(model), sentences[:20]
    whole = read(story, documents=[0] * 20)
    as_one_sentence = read([" ".join(story)])
    np.testing.assert_allclose(whole.vectors, as_one_sentence.vectors, atol=1e-4)

    some = [0, 57, 58, 100]
    np.testing.assert_allclose(read(story, [0] * 20, some).vectors, whole.vectors[:, some], atol=1e-4)
    assert len(read.encoder.prepare(whole.passage)) > 4
    assert len(read.encoder.prepare(whole.passage.wanting(np.array([100])))) == 1


def test_elmo_reads_a_document_as_one_sentence(data, reader):
    read = reader(data / "elmo")
    np.testing.assert_allclose(read(STORY, [0] * 4).vectors, read([" ".join(STORY)]).vectors, atol=1e-5)
