"""Drawing contexts for 5,000 words from the Wikipedia sample."""

import gzip
import random
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from lexstore.ingest.contexts import draw_contexts

from .harness import Figure, data, race, timed

SENTENCE_GAP = re.compile(r"(?<=[.!?])\s+(?=[A-Z])")
WORD = re.compile(r"\w+(?:-\w+)*")


def plain_loop(files: list[Path], words: list[str], contexts: int) -> dict[str, list[str]]:
    """Reservoir sampling as a careful user writes it. It keeps the sentences' text and locates nothing."""
    wanted, seen, drawn = set(words), dict.fromkeys(words, 0), {word: [] for word in words}
    rng = random.Random(0)
    for path in files:
        with gzip.open(path, "rt", encoding="utf-8") as lines:
            for line in lines:
                if line.startswith(("<doc", "</doc")):
                    continue
                for sentence in SENTENCE_GAP.split(line):
                    for word in wanted.intersection(WORD.findall(sentence.lower())):
                        seen[word] += 1
                        if seen[word] <= contexts:
                            drawn[word].append(sentence)
                        elif (slot := int(rng.random() * seen[word])) < contexts:
                            drawn[word][slot] = sentence
    return drawn


def bench_drawing(scratch: Path) -> Iterator[Figure]:
    files = sorted(data("wikipedia").glob("*.txt.gz"))
    counts = Counter(WORD.findall(gzip.decompress(files[0].read_bytes()).decode().lower()))
    words = random.Random(0).sample([word for word, _ in counts.most_common(20_000) if word.isalpha()], 5_000)
    for contexts in 20, 1000:
        theirs, drawn = timed(partial(plain_loop, files, words, contexts))
        ours, draw = timed(partial(draw_contexts, files, words, contexts, 0))
        # The two cut sentences by slightly different rules, so a word's counts may differ a little.
        found, expected = np.bincount(draw.word, minlength=len(words)), [len(drawn[word]) for word in words]
        assert np.isclose(found, expected, rtol=0.05, atol=1).mean() > 0.98
        del draw
        yield race(f"Drawing {contexts:,} contexts for 5,000 words", ours, "a plain loop", theirs, 2)
