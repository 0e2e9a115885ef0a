"""Jobs for tokens that are read in their sentences, ordered so that equal and similar sentences meet."""

import numpy as np

from .alignment import Passage
from .jobs import SENTENCE_COST, TokenJob, job_end
from .token_plan import Lacking


class SentencePlan:
    def __init__(self, lacking: Lacking) -> None:
        self._snapshot = lacking.snapshot
        self.sample = lacking.sample
        self._rank_sentences()
        lengths = self._snapshot.table('SELECT any_value(length(text)) FROM "$ranks" GROUP BY rank ORDER BY rank')[0]
        self._sizes = np.cumsum(np.append(0, lengths.to_numpy() + SENTENCE_COST))  # the work before each rank
        self.sentences = len(lengths)
        self.size = int(self._sizes[-1])
        self._next = 0

    def _rank_sentences(self) -> None:
        """`$ranks` has the sentences to encode, and `$plan` has all their tokens.

        Sentences that are equal in text and in words share a `rank`, and are encoded once. Long ones come first.
        Those within a factor of two in length are in alphabetical order: they need little padding, and a causal
        model shares the work of those that begin alike.
        """
        self._snapshot.run(
            """CREATE TEMP TABLE "$ranks" AS
               SELECT sentence_id, text,
                      dense_rank() OVER (ORDER BY floor(log2(length(text) + 1)) DESC, text, words) - 1 AS rank
               FROM (SELECT sentence_id, bit_xor(hash(position, form, start_char, end_char)) AS words FROM tokens
                     WHERE sentence_id IN (SELECT sentence_id FROM "$lacking") GROUP BY sentence_id)
               JOIN sentences USING (sentence_id) ORDER BY rank"""
        )
        self._snapshot.run(
            """CREATE TEMP TABLE "$plan" AS
               SELECT rank, sentence_id, position, form, start_char, end_char, token_id, is_new,
                      is_new IS NOT NULL AS wanted
               FROM tokens JOIN "$ranks" USING (sentence_id)
               LEFT JOIN (SELECT token_id, is_new FROM "$lacking") USING (token_id) ORDER BY rank"""
        )
        self._snapshot.run('DROP TABLE "$lacking"')

    def next_job(self, size: int) -> TokenJob | None:
        first = self._next
        if first == self.sentences:
            return None
        stop = self._next = job_end(self._sizes, first, size)
        within = f"WHERE rank >= {first} AND rank < {stop}"
        texts = self._snapshot.column(f'SELECT any_value(text) FROM "$ranks" {within} GROUP BY rank ORDER BY rank')
        tokens = self._snapshot.table(f'FROM "$plan" {within} ORDER BY rank, sentence_id, position')

        # The first of equal sentences stands for all, and each wanted token points at its word in that one.
        sentence = tokens["rank"].to_numpy() - first  # an index into `texts`
        ids = tokens["sentence_id"].to_numpy()
        in_first = ids == ids[np.searchsorted(sentence, sentence)]
        words = tokens.filter(in_first)
        is_wanted = tokens["wanted"].to_numpy()
        wanted = tokens.filter(is_wanted)
        passage = Passage(
            texts,
            sentence=sentence[in_first],
            forms=words["form"].combine_chunks(),
            spans=np.column_stack([words["start_char"], words["end_char"]]),
            targets=np.searchsorted(sentence[in_first], sentence[is_wanted]) + wanted["position"].to_numpy() - 1,
        )
        size = int(self._sizes[stop] - self._sizes[first])
        return TokenJob(passage, size, wanted["token_id"].to_numpy(), wanted["is_new"].to_numpy())
