"""Random ingests, replacements, removals and copies between two stores, against a plain model in memory."""

import random
import zlib
from contextlib import nullcontext
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import product

import numpy as np
import pytest

from lexstore.ingest import copy, ingest_corpus, ingest_view, rm, verify
from lexstore.query import connect, sql
from lexstore.store import LexstoreError
from lexstore.store.provenance import Space
from lexstore.store.segments import token_keys
from lexstore.store.spaces import growing, writing

SENTENCES = ["a b", "a b c", "d", "e f g h", "b a"]
CORPORA, SPACES, LAYERS = "xy", "st", (0, 1)


def vector(space, layer, text, position):
    """Stands for a model: it depends on the token's sentence and place, and not on its id."""
    return [zlib.crc32(f"{space} {text}".encode()) % 2**20, layer, position]


class RefusedError(Exception):
    pass


@dataclass
class Model:
    """What a store should hold. A sentence is (sentence id, first token id, text)."""

    corpora: dict = field(default_factory=dict)  # to lists of sentences
    spaces: dict = field(default_factory=dict)  # to (layers, token ids)
    table: frozenset | None = None  # the token ids in `picked`
    next_sentence: int = 1
    next_token: int = 1

    def tokens(self):
        return {
            first + i: (corpus, sentence_id, text, i + 1)
            for corpus, sentences in self.corpora.items()
            for sentence_id, first, text in sentences
            for i in range(len(text.split()))
        }

    def sentences(self):
        return {number: (corpus, *rest) for corpus, own in self.corpora.items() for number, *rest in own}

    def set_corpus(self, name, sentences, drop_vectors):
        before = self.tokens().keys()
        self.corpora[name] = sentences
        self.corpora = {corpus: own for corpus, own in self.corpora.items() if own}
        lost = before - self.tokens().keys()
        has_vectors = any(lost & ids for _, ids in self.spaces.values())
        if lost & (self.table or set()) or (has_vectors and not drop_vectors):
            raise RefusedError
        self.spaces = {space: (layers, ids - lost) for space, (layers, ids) in self.spaces.items()}

    def ingest(self, name, texts, drop_vectors):
        old, new = sorted(self.corpora.get(name, [])), []
        for text in texts:
            if unchanged := next((sentence for sentence in old if sentence[2] == text), None):
                old.remove(unchanged)
                new.append(unchanged)
            else:
                new.append((self.next_sentence, self.next_token, text))
                self.next_sentence += 1
                self.next_token += len(text.split())
        self.set_corpus(name, new, drop_vectors)

    def take(self, source, layers, rows, replace, drop_vectors):
        taken = [name for name in sorted(source.corpora) if self.corpora.get(name) != source.corpora[name]]
        for ours, theirs in ((self.tokens(), source.tokens()), (self.sentences(), source.sentences())):
            if any(ours[number] != theirs[number] for number in ours.keys() & theirs.keys()):
                raise RefusedError
        if not replace and any(name in self.corpora for name in taken):
            raise RefusedError
        takes_table = source.table is not None and (replace or self.table is None)
        if takes_table:
            self.table = None
        for name in taken:
            self.set_corpus(name, source.corpora[name], drop_vectors)
        self.table = source.table if takes_table else self.table
        self.next_sentence = max(self.next_sentence, source.next_sentence)
        self.next_token = max(self.next_token, source.next_token)
        for space, chosen in layers.items():
            self._take_space(space, chosen, *source.spaces[space], rows)

    def _take_space(self, space, chosen, source_layers, source_ids, rows):
        wanted = source_ids if rows is None else source_ids & rows
        had_layers, had = self.spaces.get(space, (set(), set()))
        is_rewritten = not chosen <= had_layers
        written = wanted | had if is_rewritten else wanted - had
        if written and not (written <= source_ids and had_layers <= source_layers):
            raise RefusedError
        if written:
            self.spaces[space] = (chosen | had_layers, wanted | had)


class Site:
    """A store beside its model."""

    def __init__(self, folder, model):
        self.db, self.model = connect(folder), model

    def files(self):
        return {path: path.read_bytes() for path in self.db.folder.rglob("*") if path.is_file() and path.stat().st_size}

    def attempt(self, on_model, on_store):
        """Both succeed, or both refuse and no file changes."""
        changed, before = deepcopy(self.model), self.files()
        try:
            on_model(changed)
        except RefusedError:
            with pytest.raises(LexstoreError):
                on_store()
            assert self.files() == before
        else:
            on_store()
            self.model = changed

    def check(self):
        assert set(verify(self.db)["status"]) == {"ok"}
        query = """SELECT token_id, corpus, sentence_id, text, position
                   FROM tokens JOIN sentences USING (sentence_id, corpus)"""
        tokens = {token_id: tuple(rest) for token_id, *rest in self.db.sql(query).fetchall()}
        assert tokens == self.model.tokens()
        held = set(self.db.sql("FROM space_tokens").fetchall())
        assert held == {(space, token_id) for space, (_, ids) in self.model.spaces.items() for token_id in ids}
        for space, (layers, ids) in self.model.spaces.items():
            assert set(self.db.snapshot.space(space).space.layers) == layers
            for layer in layers if ids else ():
                expected = [vector(space, layer, *tokens[token_id][2:]) for token_id in ids]
                assert self.db.vectors(f"{space}@{layer}", list(ids)).tolist() == expected


def some(rng, items):
    return set(rng.sample(sorted(items), rng.randint(min(1, len(items)), len(items))))


def ingest(rng, site, _):
    name, drop_vectors = rng.choice(CORPORA), rng.random() < 0.5
    texts = [text for *_, text in site.model.corpora.get(name, []) if rng.random() < 0.7]
    texts += rng.choices(SENTENCES, k=rng.randint(0 if texts else 1, 2))
    file = site.db.folder.with_name("text.txt")
    file.write_text("\n".join(texts))
    site.attempt(
        lambda model: model.ingest(name, texts, drop_vectors),
        lambda: ingest_corpus(site.db, name, file, replace=True, drop_vectors=drop_vectors),
    )


def encode(rng, site, _):
    space, tokens = rng.choice(SPACES), site.model.tokens()
    layers, had = site.model.spaces.get(space, (set(LAYERS), set()))
    if new := list(some(rng, tokens.keys() - had)):
        vectors = {layer: np.float32([vector(space, layer, *tokens[i][2:]) for i in new]) for layer in layers}
        described = Space(space, "token", "m", layers=tuple(sorted(layers)), depth=1)
        with growing(site.db, described, replace=False) as writer:
            segment = writer.new_segment()
            segment.append(vectors)
            writer.add(segment.finish(token_keys(np.array(new))))
        site.model.spaces[space] = (layers, had | set(new))


def pick(rng, site, _):
    if site.model.table is not None:
        rm(site.db, "picked")
        site.model.table = None
    elif tokens := site.model.tokens():
        token_id = rng.choice(sorted(tokens))
        sql(site.db, f"SELECT token_id AS object FROM tokens WHERE token_id = {token_id}").into(site.db, "picked")
        site.model.table = frozenset([token_id])


def remove(rng, site, _):
    name, drop_vectors = rng.choice(CORPORA + SPACES), rng.random() < 0.5
    if name in site.model.corpora:
        site.attempt(
            lambda model: model.set_corpus(name, [], drop_vectors),
            lambda: rm(site.db, name, drop_vectors=drop_vectors),
        )
    elif name in site.model.spaces:
        site.attempt(lambda model: model.spaces.pop(name), lambda: rm(site.db, name))


def receive(rng, site, other):
    source = other.model
    layers = {space: some(rng, source.spaces[space][0]) for space in sorted(some(rng, source.spaces))}
    spaces = [f"{space}@{layer}" for space, chosen in layers.items() for layer in sorted(chosen)]
    rows = some(rng, source.tokens()) if source.corpora and rng.random() < 0.4 else None
    options = {"replace": rng.random() < 0.7, "drop_vectors": rng.random() < 0.4}
    site.attempt(
        lambda model: model.take(source, layers, rows, **options),
        lambda: copy(other.db, site.db.folder, spaces, rows=rows and sorted(rows), **options),
    )


@pytest.mark.parametrize("seed", [5, 12, 15])  # these meet colliding ids, differing corpora and vectors to drop
def test_every_vector_stays_its_own_tokens(tmp_path, seed):
    rng = random.Random(seed)
    (tmp_path / "text.txt").write_text("\n".join(SENTENCES))
    ingest_corpus(tmp_path / "a", "x", tmp_path / "text.txt")
    first = Model()
    first.ingest("x", SENTENCES, drop_vectors=False)
    copy(connect(tmp_path / "a"), tmp_path / "b")
    server, laptop = Site(tmp_path / "a", first), Site(tmp_path / "b", deepcopy(first))
    for _ in range(16):
        [step] = rng.choices([ingest, encode, pick, remove, receive], [4, 4, 1, 1, 4])
        # Once both stores have gained sentences every copy is refused, so the laptop seldom does.
        is_on_server = rng.random() < {ingest: 0.85, receive: 0.4}.get(step, 0.6)
        site, other = (server, laptop) if is_on_server else (laptop, server)
        untouched = other.files()
        step(rng, site, other)
        site.check()
        assert other.files() == untouched


def test_type_spaces_and_views_are_kept_or_replaced_as_the_options_say(tmp_path):
    rng = random.Random(0)
    server, laptop = tmp_path / "a", tmp_path / "b"
    sql_of = {server: "SELECT [w FOR w IN ['server']] AS word", laptop: "VALUES (['laptop'])"}
    ingest_view(server, "v", sql_of[server])
    copy(connect(server), laptop)
    for replace, drop_vectors, is_covered in product([False, True], repeat=3):
        offered = sorted(some(rng, "abcde"))
        words = {server: offered, laptop: sorted(some(rng, offered)) + ([] if is_covered else ["z"])}
        for number, store in enumerate(words):
            with writing(store, Space("w", "type", f"model {number}"), replace=True) as writer:
                writer.add_words(words[store], {0: np.full((len(words[store]), 1), number, np.float32)})
        ingest_view(laptop, "v", sql_of[laptop], replace=True)
        is_taken = replace and (is_covered or drop_vectors)
        with nullcontext() if is_taken else pytest.raises(LexstoreError, match="--drop-v" if replace else "--replace"):
            copy(connect(server), laptop, replace=replace, drop_vectors=drop_vectors)
        db, kept = connect(laptop), server if is_taken else laptop
        assert sorted(db.rows("space_words")["word"].to_pylist()) == words[kept]
        assert set(db.vectors("w", words[kept]).ravel()) == {0 if is_taken else 1}
        assert db.sql("FROM v").fetchall() == [(["server" if is_taken else "laptop"],)]
