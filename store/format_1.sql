-- Format 1 of the catalog. docs/format.md explains every table.

CREATE TABLE sentences (
    sentence_id BIGINT NOT NULL, corpus VARCHAR NOT NULL, source VARCHAR, sentence_number BIGINT,
    sent_id VARCHAR, text VARCHAR NOT NULL
);
CREATE TABLE tokens (
    token_id BIGINT NOT NULL, sentence_id BIGINT NOT NULL, corpus VARCHAR NOT NULL, position INTEGER NOT NULL,
    form VARCHAR NOT NULL, lemma VARCHAR, upos VARCHAR, xpos VARCHAR, feats VARCHAR, head_id BIGINT,
    deprel VARCHAR, misc VARCHAR, start_char INTEGER NOT NULL, end_char INTEGER NOT NULL
);

CREATE SCHEMA lexstore;
CREATE TABLE lexstore.meta AS
    SELECT 1 AS format, uuid()::VARCHAR AS store_id, 1::BIGINT AS next_sentence_id, 1::BIGINT AS next_token_id;

-- `owner` ties a space or a map to its chunks and keys.
CREATE TABLE lexstore.spaces (
    owner VARCHAR, draft BOOLEAN, name VARCHAR, kind VARCHAR, model VARCHAR, revision VARCHAR,
    layers INTEGER[], depth INTEGER, settings VARCHAR, made_with VARCHAR
);
CREATE TABLE lexstore.maps (owner VARCHAR, name VARCHAR, settings VARCHAR);
CREATE TABLE lexstore.chunks (
    owner VARCHAR, segment VARCHAR, name VARCHAR, shape BIGINT[], dtype VARCHAR, bytes BIGINT,
    checksum VARCHAR, damaged BOOLEAN
);

-- Tokens token_id .. token_id + length - 1 lie in consecutive rows from `row`, which is NULL if they have no pieces.
CREATE TABLE lexstore.token_runs (owner VARCHAR, segment VARCHAR, token_id BIGINT, length INTEGER, row INTEGER);
CREATE TABLE lexstore.words (owner VARCHAR, segment VARCHAR, row INTEGER, word VARCHAR, count BIGINT);

CREATE VIEW spaces AS
SELECT
    name, kind, model, revision, layers, dim, dtype, coalesce(rows, 0)::BIGINT AS rows,
    coalesce(bytes, 0)::BIGINT AS bytes, json_merge_patch(made_with, settings)::VARCHAR AS settings
FROM lexstore.spaces
LEFT JOIN (
    SELECT owner, arg_max(shape[2], try_cast(name AS INTEGER)) AS dim, sum(bytes) AS bytes,
           string_agg(DISTINCT dtype, '+' ORDER BY dtype) AS dtype
    FROM lexstore.chunks GROUP BY owner
) USING (owner)
LEFT JOIN (
    SELECT owner, sum(length) AS rows FROM lexstore.token_runs WHERE row IS NOT NULL GROUP BY owner
    UNION ALL
    SELECT owner, count(*) FROM lexstore.words GROUP BY owner
) USING (owner)
WHERE NOT draft
ORDER BY name;

CREATE VIEW space_words AS
SELECT name AS space, word, count FROM lexstore.words JOIN lexstore.spaces USING (owner) WHERE NOT draft;

CREATE VIEW space_tokens AS
SELECT name AS space, unnest(range(token_id, token_id + length)) AS token_id
FROM lexstore.token_runs JOIN lexstore.spaces USING (owner) WHERE NOT draft AND row IS NOT NULL;
