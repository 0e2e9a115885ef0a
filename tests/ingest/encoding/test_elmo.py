"""ELMo against the vectors that the original TensorFlow model gave for AllenNLP's fixture."""

import json
import shutil

import h5py
import numpy as np
import pytest
import torch

from lexstore.ingest.encoding.models.elmo import SENTENCE_END, SENTENCE_START, Elmo, ElmoNetwork
from lexstore.ingest.encoding.models.folders import elmo_files
from lexstore.store.errors import LexstoreError


@pytest.fixture(scope="module")
def elmo(data):
    return Elmo(data / "elmo")


@pytest.fixture(scope="module")
def streams(data):
    """Three lists of ten (words, the original's top layer)."""
    result = []
    for k, texts in enumerate(json.loads((data / "elmo/sentences.json").read_bytes())):
        with h5py.File(data / f"elmo/lm_embeddings_{k}.hdf5") as file:
            result.append([(text.split(), np.hstack(file[str(i)][...])) for i, text in enumerate(texts)])
    return result


@pytest.fixture
def published(data, tmp_path):
    """The fixture under names like those of the published models."""
    shutil.copyfile(data / "elmo/options.json", tmp_path / "elmo_2x64_16_options.json")
    shutil.copyfile(data / "elmo/lm_weights.hdf5", tmp_path / "elmo_2x64_16_weights.hdf5")
    return tmp_path


def test_the_first_batch_matches_the_original(elmo, streams):
    layers = elmo([stream[0][0] for stream in streams], 2)
    assert (elmo.depth, elmo.dim, len(layers)) == (2, 32, 3)
    for top, stream in zip(layers[2], streams, strict=True):
        words, expected = stream[0]
        np.testing.assert_allclose(top[: len(words)], expected, atol=1e-5, rtol=0)
        assert not top[len(words) :].any()


def test_all_thirty_sentences_match_once_the_state_is_carried_as_the_original_does(elmo, streams):
    for stream in streams:
        states = [None, None]
        for words, expected in stream:
            embedded = elmo.embed([[SENTENCE_START], *(list(w.encode()) for w in words), [SENTENCE_END]])
            both = torch.stack([embedded, embedded.flip(0)])
            for i, layer in enumerate(elmo.layers):
                both, states[i] = layer(both, [1] * len(embedded), states[i])
            top = torch.cat([both[0], both[1].flip(0)], dim=1)
            np.testing.assert_allclose(top[1:-1], expected, atol=1e-5, rtol=0)


def test_layer_0_is_the_original_token_embedding_twice(elmo, data):
    words = (data / "elmo/vocab_test.txt").read_text(encoding="utf-8").split()
    with h5py.File(data / "elmo/elmo_token_embeddings.hdf5") as file:
        expected = np.tile(file["embedding"][...], 2)
    (layer,) = elmo([words], 0)
    boundaries = np.isin(words, ["<S>", "</S>"])
    close = np.abs(layer[0].numpy() - expected[: len(words)]).max(axis=1) < 1e-5
    assert close[~boundaries].all()
    assert boundaries.any() and not close[boundaries].any(), "typed in a sentence, they are plain text"


def test_a_sentence_has_the_same_vectors_in_any_batch(elmo):
    rain = ["Rain", "fell", "."]
    alone = torch.stack(elmo([rain], 2))[:, 0]
    batch = torch.stack(elmo([rain, ["Stocks", "rose", "é" * 40, "again", "."], [], ["Oh"], rain], 2))
    for row in (0, 4):
        np.testing.assert_allclose(batch[:, row, :3], alone, atol=1e-5, rtol=0)


def test_a_long_word_is_cut_to_48_bytes(elmo):
    stem = "x" * 47
    cut, whole, other = elmo([[stem + "Q", stem + "Qwerty", stem + "z"]], 0)[0][0]
    assert torch.allclose(cut, whole, atol=1e-6) and not torch.allclose(cut, other, atol=1e-6)


def test_stopping_early_and_another_dtype_give_the_same_layers(elmo, published):
    sentences = [["Rain", "fell", "."], ["Oh"]]
    shallow = Elmo(published).double()(sentences, 1)
    assert [layer.dtype for layer in shallow] == [torch.float64] * 2
    np.testing.assert_allclose(torch.stack(shallow), torch.stack(elmo(sentences, 2)[:2]), atol=1e-5)


def test_only_a_folder_with_its_files_is_elmo(tmp_path):
    (tmp_path / "config.json").touch()
    (tmp_path / "._a_options.json").touch()
    assert not ElmoNetwork.recognises(tmp_path) and not ElmoNetwork.recognises("google-bert/bert-base-uncased")
    (tmp_path / "a_options.json").touch()
    assert ElmoNetwork.recognises(tmp_path)
    with pytest.raises(LexstoreError, match=r"weights.hdf5 .* has none"):
        elmo_files(tmp_path)
    (tmp_path / "b_options.json").touch()
    with pytest.raises(LexstoreError, match=r"a_options.json, b_options.json"):
        elmo_files(tmp_path)


def test_cut_weights_and_another_models_options_are_refused(published):
    options, weights = elmo_files(published)
    options.write_text(options.read_text().replace('"projection_dim": 16', '"projection_dim": 512'))
    with pytest.raises(LexstoreError, match="sizes differ"):
        Elmo(published)
    weights.write_bytes(weights.read_bytes()[:9000])
    with pytest.raises(LexstoreError, match="truncated"):
        Elmo(published)
