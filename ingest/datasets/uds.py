"""The proto-role ratings of Universal Decompositional Semantics, tied to the tokens of EWT 1.2."""

import numpy as np

from ...store.errors import LexstoreError
from .dataset import Dataset, Load, on_github
from .ewt import PLACED_TOKENS, is_release_1_2

PROPERTIES = (
    "awareness", "change_of_location", "change_of_possession", "change_of_state",
    "change_of_state_continuous", "existed_after", "existed_before", "existed_during", "instigation",
    "partitive", "sentient", "volition", "was_for_benefit", "was_used",
)  # fmt: skip

# The file counts sentences from 1 and tokens from 0. It gives an argument as a span, whose head is the token
# that depends on one outside it: by preference the one that has the rated role.
RATINGS = f"""
    WITH ewt AS MATERIALIZED ({PLACED_TOKENS}),
    ratings AS (
        SELECT r.*, verb.token_id, verb.lemma, verb.part,
               verb.token_id - "Pred.Token" + "Arg.Tokens.Begin" AS first_token,
               verb.token_id - "Pred.Token" + "Arg.Tokens.End" AS last_token, verb.sentence_id
        FROM "$rows" r JOIN ewt verb
          ON verb.part = regexp_extract("Sentence.ID", 'train|dev|test')
         AND verb.sentence_number = split_part("Sentence.ID", ' ', 2)::BIGINT
         AND verb.position = "Pred.Token" + 1
    ),
    heads AS (
        SELECT span.token_id, first_token, last_token, "Gram.Func",
               first(arg.token_id ORDER BY arg.deprel != "Gram.Func", arg.token_id) AS arg_id
        FROM (SELECT DISTINCT sentence_id, token_id, first_token, last_token, "Gram.Func" FROM ratings) span
        JOIN ewt arg ON arg.sentence_id = span.sentence_id AND arg.token_id BETWEEN first_token AND last_token
        WHERE coalesce(arg.head_id, 0) NOT BETWEEN first_token AND last_token
        GROUP BY ALL
    )
    SELECT token_id, arg_id, Protocol AS protocol, part, "Gram.Func" AS role, lemma,
           Property AS property, Response AS response, Applicable = 'yes' AS applicable,
           "Annotator.ID" AS annotator_id, Dataset AS dataset, "Is.Pilot"::BOOLEAN AS is_pilot,
           "Passes.Filters"::BOOLEAN AS passes_filters, "Sent.Grammatical" AS grammatical,
           "Arg.Phrase" AS arg_phrase, "Arg.Tokens.Begin" + 1 AS arg_start, "Arg.Tokens.End" + 1 AS arg_end
    FROM ratings JOIN heads USING (token_id, first_token, last_token, "Gram.Func")
    ORDER BY file_row"""

MEANS = f"""
    SELECT token_id, first(arg_id ORDER BY arg_start, arg_id) AS arg_id, protocol, part, role, lemma,
           {", ".join(f"avg(response) FILTER (property = '{name}') AS {name}" for name in PROPERTIES)}
    FROM uds_ratings WHERE protocol IN ('spr2', 'spr2.1')
    GROUP BY ALL ORDER BY protocol, token_id, role"""


def _load(load: Load) -> None:
    if not is_release_1_2(load.commit):
        raise LexstoreError(
            "the ratings point at words of EWT 1.2, and corpus 'ewt' is another treebank or release. "
            "First run: lexstore ingest dataset ewt --replace"
        )
    rows = load.read("Sentence.ID", "Pred.Token", "Gram.Func", "Property", "Response")
    load.put("uds_ratings", RATINGS, rows=rows.append_column("file_row", [np.arange(len(rows))]))
    if lost := len(rows) - load.commit.value("SELECT count(*) FROM uds_ratings"):
        raise LexstoreError(f"{lost:,} ratings in {load.file()} point at no word of EWT 1.2. Fetch it again.")
    load.put("proto_roles", MEANS)


DATASET = Dataset(
    name="uds",
    title="the Semantic Proto-Roles ratings, version 2",
    citation="White, Reisinger, Sakaguchi, Vieira, Zhang, Rudinger, Rawlins & Van Durme (2016). "
    "Universal Decompositional Semantics on Universal Dependencies. EMNLP, 1713-1723.",
    licence="CC BY-SA 4.0.",
    downloads=[
        on_github(
            "decompositional-semantics-initiative/decompositional-semantics-initiative.github.io",
            "66e2685547d12e1e37cb04904641e811f87a550f",
            "projects/semantic-proto-roles/protoroles_eng_udewt.tar.gz",
            "02ff748be0279dcffc4b3458e4c17f2b7c1de35f6c64bb8738113d6bac9343cc",
        )
    ],
    files=["protoroles_eng_ud1.2*.tsv"],
    load=_load,
    tables=["uds_ratings", "proto_roles"],
    annotates="ewt",
)
