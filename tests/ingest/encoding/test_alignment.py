import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from lexstore.ingest.encoding.alignment import Passage, Pieces, align
from lexstore.ingest.encoding.batching import Limits, Windows, window_starts

LENGTH = 20
cuts = st.lists(st.integers(0, LENGTH), min_size=2, max_size=12, unique=True).map(sorted)
words = cuts.map(lambda at: list(zip(at[::2], at[1::2], strict=False)))
piece = st.tuples(st.integers(0, LENGTH), st.integers(0, LENGTH), st.booleans())


@given(st.lists(st.tuples(words, st.lists(piece, max_size=8)), min_size=1, max_size=4), st.integers(1, 2))
def test_a_piece_belongs_to_every_word_that_it_overlaps(sentences, sharing):
    spans = [(i, *span) for i, (own, _) in enumerate(sentences) for span in own for _ in range(sharing)]
    pieces = [(i, min(a, b), max(a, b), blank) for i, (_, own) in enumerate(sentences) for a, b, blank in own]
    expected = [
        (w, p)
        for w, (sentence, start, end) in enumerate(spans)
        for p, (other, first, last, blank) in enumerate(pieces)
        if sentence == other and not blank and set(range(start, end)) & set(range(first, last))
    ]
    spans, pieces = np.array(spans), np.array(pieces, np.int64).reshape(-1, 4)
    passage = Passage(["x" * LENGTH] * len(sentences), spans[:, 0], None, spans[:, 1:], None)
    bounds = np.searchsorted(pieces[:, 0], np.arange(len(sentences) + 1))
    offsets = np.where(pieces[:, 3:], 0, pieces[:, 1:3])
    assert list(zip(*align(passage, bounds, offsets), strict=True)) == expected


@given(st.integers(1, 90), st.integers(2, 24), st.booleans())
def test_no_window_gives_a_word_more_context(size, room, causal):
    at = np.arange(size)
    starts = window_starts(at, at, np.full(size, size), room, causal)
    latest = max(size - room, 0)
    for piece, start in zip(at, starts, strict=True):
        windows = [s for s in {*range(0, latest, room // 2), latest} if s <= piece < s + room]
        context = {s: piece - s if causal else min(piece - s, s + room - 1 - piece) for s in windows}
        assert context[start] == max(context.values())


@given(
    st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=15), min_size=1, max_size=6),
    st.booleans(),
    st.integers(1, 60),
    st.integers(0, 12),
    st.integers(1, 12),
    st.data(),
)
def test_batches_pool_each_targets_own_pieces_once(sentences, causal, budget, packs_up_to, alone_above, data):
    counts = np.concatenate(sentences)
    sentence = np.repeat(np.arange(len(sentences)), list(map(len, sentences)))
    targets = np.array(data.draw(st.lists(st.integers(0, len(counts) - 1), max_size=30)), np.int64)
    word, ids = np.repeat(np.arange(len(counts)), counts), np.arange(counts.sum())
    pieces = Pieces(ids, np.cumsum([0, *map(sum, sentences)]), word, ids)
    limits = Limits(room=12, added=2, causal=causal, packs_up_to=min(packs_up_to, alone_above), alone_above=alone_above)
    windows = Windows(Passage([], sentence, None, None, targets), pieces, limits, "mean")
    pooled, begin = [], 0
    while begin < len(windows):
        batch = windows.batch(begin, begin := windows.batch_end(begin, budget, 4))
        if len(batch.lengths) > 1:
            read = (
                batch.lengths
                if batch.lengths[0] <= limits.packs_up_to
                else np.full_like(batch.lengths, batch.lengths[0])
            )
            assert (read + 2).sum() <= budget and (read - batch.lengths).sum() <= 4 and read.max() <= alone_above
        assert (batch.columns < batch.lengths[batch.rows]).all()
        bags = np.split(batch.ids[batch.rows, batch.columns], batch.bags[1:])
        pooled += zip(batch.targets.tolist(), map(list, bags), strict=True)
    assert sorted(pooled) == [(i, list(ids[word == w])) for i, w in enumerate(targets) if counts[w]]
