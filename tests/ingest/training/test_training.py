import io
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest

from lexstore.ingest.readers.corpus_file import corpus_files
from lexstore.ingest.training.cooccurrence import count_pairs
from lexstore.ingest.training.corpus import DependencyCorpus, WindowCorpus
from lexstore.ingest.training.models import train
from lexstore.ingest.training.settings import NEGATIVES, Training
from lexstore.store.errors import LexstoreError

pytest.importorskip("numba")
pytest.importorskip("gensim")

WHOLE = Training("ppmi", dim=8, min_count=1, epochs=1, subsample=0, threads=1)
MODELS = [
    *((method, context) for method in ("ppmi", "sgns") for context in ("w2", "synf", "synt")),
    ("glove", "w2"),
    ("fasttext", "w2"),
]


def treebank(path, sentences):
    """Write sentences such as `Dogs/2/nsubj bark/0/root`."""
    with path.open("w", encoding="utf-8") as file:
        for sentence in sentences:
            for position, word in enumerate(sentence.split(), 1):
                form, head, relation = word.split("/")
                print(position, form, *"____", head, relation, *"__", sep="\t", file=file)
            print(file=file)
    return [path]


def counted(corpus, by_distance=False):
    counts = count_pairs(corpus, np.random.default_rng(0), by_distance=by_distance).todok()
    return {f"{corpus.words.entries[w]} {corpus.contexts.entries[c]}": n for (w, c), n in counts.items()}


def nearest(trained, word, among=None):
    vectors = trained.vectors[:among] / np.linalg.norm(trained.vectors[:among], axis=1, keepdims=True)
    return trained.words[np.argsort(-vectors @ vectors[trained.words.index(word)])[1]]


@pytest.fixture
def parsed(tmp_path):
    sentences = ["Big/2/amod dogs/3/nsubj chase/0/root cats/3/obj ./3/punct", "Cats/2/nsubj chase/0/root"]
    return treebank(tmp_path / "parsed", sentences)


@pytest.fixture(scope="module")
def planted(tmp_path_factory):
    """Four kinds of noun, each mostly with its own adjectives and verbs. A word's letter tells its class."""
    rng = np.random.default_rng(0)
    kinds = np.where(rng.random((3000, 3)) < 0.1, rng.integers(4, size=(3000, 3)), rng.integers(4, size=(3000, 1)))
    letters = np.array(list("abcdefghijkl"))[3 * kinds + np.arange(3)]
    words = letters + rng.integers(5, size=kinds.shape).astype(str)
    sentences = [f"{adjective}/2/amod {noun}/3/nsubj {verb}/0/root" for adjective, noun, verb in words]
    return treebank(tmp_path_factory.mktemp("planted") / "planted", sentences)


def test_filtered_contexts_are_the_linked_words(parsed):
    pairs = counted(DependencyCorpus(corpus_files(parsed), replace(WHOLE, context="synf"), io.BytesIO()))
    assert pairs == {
        "big dogs": 1,
        "dogs big": 1,
        "dogs chase": 1,
        "chase dogs": 1,
        "chase cats": 2,
        "cats chase": 2,
    }


def test_typed_contexts_add_the_relation_and_its_direction(parsed):
    assert counted(DependencyCorpus(corpus_files(parsed), replace(WHOLE, context="synt"), io.BytesIO())) == {
        "big amod<dogs": 1,
        "dogs amod>big": 1,
        "dogs nsubj<chase": 1,
        "chase nsubj>dogs": 1,
        "chase obj>cats": 1,
        "cats obj<chase": 1,
        "chase nsubj>cats": 1,
        "cats nsubj<chase": 1,
    }


def test_the_pairs_of_a_real_sentence_are_those_of_its_tree(data, tmp_path):
    first = (data / "ewt/en-ud-dev.conllu").read_text("utf-8").split("\n\n")[0]
    (tmp_path / "first").write_text(first, "utf-8")
    pairs = counted(DependencyCorpus(corpus_files([tmp_path / "first"]), replace(WHOLE, context="synt"), io.BytesIO()))
    arcs = [("ap", "case", "from"), ("ap", "det", "the"), ("comes", "nmod", "ap")]
    arcs += [("story", "det", "this"), ("comes", "nsubj", "story")]
    assert set(pairs) == {pair for h, r, d in arcs for pair in (f"{h} {r}>{d}", f"{d} {r}<{h}")}


def test_windows_skip_punctuation_and_stop_at_the_sentence(tmp_path):
    (tmp_path / "text").write_text("Aa bb, cc dd. Aa bb\ndd")
    corpus = WindowCorpus(corpus_files([tmp_path / "text"]), WHOLE, io.BytesIO())
    assert (corpus.words.entries, list(corpus.words.counts)) == (["aa", "bb", "dd", "cc"], [2, 2, 2, 1])
    one_way = {"aa bb": 2, "aa cc": 0.5, "bb cc": 1, "bb dd": 0.5, "cc dd": 1}
    both_ways = one_way | {" ".join(pair.split()[::-1]): count for pair, count in one_way.items()}
    assert counted(corpus, by_distance=True) == both_ways


def test_counts_over_many_files_equal_a_plain_loop_s(tmp_path):
    rng, expected = np.random.default_rng(0), Counter()
    for name in range(9):
        lines = [[f"w{n}" for n in rng.integers(5 + 3 * name, size=6)] for _ in range(20)]
        (tmp_path / str(name)).write_text("\n".join(map(" ".join, lines)))
        near = [(i, j) for i in range(6) for j in range(6) if 0 < abs(i - j) <= 2]
        expected.update(f"{line[i]} {line[j]}" for line in lines for i, j in near)
    assert counted(WindowCorpus(corpus_files(sorted(tmp_path.iterdir())), WHOLE, io.BytesIO())) == expected


def test_subsampling_keeps_words_as_often_as_gensim_does(tmp_path):
    from gensim.models import Word2Vec

    words = [f"w{rank}" for rank in range(1, 30) for _ in range(100_000 // rank**2)]
    (tmp_path / "text").write_text(" ".join(words))
    corpus = WindowCorpus(corpus_files([tmp_path / "text"]), replace(WHOLE, subsample=1e-3), io.BytesIO())
    kept = np.bincount(np.concatenate([ids for ids, _, _ in corpus.sentences(np.random.default_rng(0))]))
    model = Word2Vec(min_count=1, sample=1e-3)
    model.build_vocab([words])
    chances = np.array([model.wv.get_vecattr(word, "sample_int") / 2**32 for word in corpus.words.entries])
    np.testing.assert_allclose(kept, chances * corpus.words.counts, rtol=0.12)


def test_ppmi_equals_the_dense_calculation(planted):
    counts = count_pairs(
        WindowCorpus(corpus_files(planted), WHOLE, io.BytesIO()), np.random.default_rng(0), by_distance=False
    )
    joint, smoothed = counts.toarray() / counts.sum(), counts.sum(axis=0) ** 0.75
    ratios = joint / np.outer(joint.sum(axis=1), smoothed / smoothed.sum())
    left = np.linalg.svd(np.log(np.maximum(ratios, 1)))[0][:, :12]
    left /= np.linalg.norm(left, axis=1, keepdims=True)
    vectors = train(corpus_files(planted), replace(WHOLE, dim=12)).vectors
    np.testing.assert_allclose(vectors @ vectors.T, left @ left.T, atol=1e-3)


def test_an_sgns_step_follows_the_gradient_of_its_loss():
    from lexstore.ingest.training.sgns import descend

    rng = np.random.default_rng(0)
    words, contexts = rng.standard_normal((2, 2, 5), np.float32)
    word, true, noise = words[1].copy(), *contexts.copy()
    descend(words, contexts, np.array([[1, 0]], np.int32), np.array([1], np.int32), 1e-4, rng)
    pull, push = 1 / (1 + np.exp(word @ true)), NEGATIVES / (1 + np.exp(-word @ noise))
    steps = np.array([words[1] - word, contexts[0] - true, contexts[1] - noise]) / 1e-4
    np.testing.assert_allclose(steps, [pull * true - push * noise, pull * word, -push * word], 0.01, 0.02)


def test_negatives_follow_the_smoothed_counts():
    from lexstore.ingest.training.sgns import negative_table

    table = np.bincount(negative_table(np.array([10_000, 81, 16])))
    np.testing.assert_allclose(table / table.sum(), np.array([1000, 27, 8]) / 1035, rtol=0.05)


def test_glove_fits_the_logarithms_of_the_counts():
    from lexstore.ingest.training.glove import CELL, descend

    rng = np.random.default_rng(0)
    logs = np.log(rng.integers(1, 50, (4, 4)))
    cells = np.array([(w, c, logs[w, c], 0.8) for w, c in np.ndindex(4, 4)], CELL)
    model, squares = rng.standard_normal((2, 4, 7), np.float32) / 10, np.ones((2, 4, 7), np.float32)
    descend(model, squares, np.tile(cells, 2000))
    fitted = model[0, :, :-1] @ model[1, :, :-1].T + model[0, :, -1:] + model[1, :, -1]
    np.testing.assert_allclose(fitted, logs, atol=0.01)


@pytest.mark.parametrize(("method", "context"), MODELS)
def test_each_model_finds_planted_classes_and_repeats_on_one_thread(planted, method, context):
    epochs = {"ppmi": 1, "glove": 200}.get(method, 3)
    settings = replace(WHOLE, method=method, context=context, dim=12, epochs=epochs)
    trained = train(corpus_files(planted), settings)
    assert trained.vectors.shape == (60, 12) and trained.vectors.dtype == np.float32
    kind = {letter: at // 3 for at, letter in enumerate("abcdefghijkl")}
    assert all(kind[nearest(trained, word)[0]] == kind[word[0]] for word in trained.words)
    np.testing.assert_allclose(train(corpus_files(planted), settings).vectors, trained.vectors, atol=1e-6)


@pytest.mark.parametrize(("method", "context"), [model for model in MODELS if model[1] != "w2"])
def test_dependency_models_learn_parts_of_speech_from_a_treebank(data, method, context):
    path = data / "ewt/en-ud-train.conllu"
    rows = (line.split("\t") for line in path.read_text("utf-8").splitlines())
    tagged = Counter((row[1].lower(), row[3]) for row in rows if len(row) == 10)
    tags = dict(pair for pair, _ in reversed(tagged.most_common()))
    trained = train(
        corpus_files([path]), Training(method, context, 50, 5, 1 if method == "ppmi" else 5, 1e-3, threads=1)
    )
    common = trained.words[:500]
    chance = sum((count / 500) ** 2 for count in Counter(map(tags.get, common)).values())
    assert np.mean([tags[nearest(trained, word, 500)] == tags[word] for word in common]) > 2.5 * chance


def test_a_word_without_contexts_gets_no_vector(tmp_path, caplog):
    (tmp_path / "text").write_text("dogs bark\nHistory\n" * 10)
    assert train(corpus_files([tmp_path / "text"]), replace(WHOLE, method="sgns")).words == ["bark", "dogs"]
    assert "history" in caplog.text


@pytest.mark.parametrize(
    ("text", "changes", "message"),
    [
        ("dogs bark", {"min_count": 100}, "Lower --min-count"),
        ("", {}, "fewer than two words"),
        ("dogs bark loudly", {}, "--dim of 2 at most, not 8"),
        ("dogs\ncats", {"method": "glove"}, "no word has a context"),
        ("dogs\ncats", {}, "0 words and 0 contexts"),
        ("dogs bark", {"context": "synf"}, "is not CoNLL-U"),
        ("1\tdogs" + "\t_" * 8, {"context": "synt"}, "nothing in its HEAD or DEPREL column"),
        ("", {"method": "sgn"}, "Did you mean 'sgns'"),
        ("", {"method": "glove", "context": "synt"}, "glove has no context 'synt'"),
        ("", {"epochs": 3}, "has no epochs"),
        ("", {"dim": 0}, "--dim must be 1 or more"),
    ],
)
def test_mistakes_are_named(tmp_path, text, changes, message):
    (tmp_path / "text").write_text(text)
    with pytest.raises(LexstoreError, match=message):
        train(corpus_files([tmp_path / "text"]), replace(WHOLE, **changes))
