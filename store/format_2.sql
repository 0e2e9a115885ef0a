-- What format 2 adds to format 1. docs/format.md explains every table.

-- Format 1 knew no documents, so each file counts as one.
ALTER TABLE sentences ADD COLUMN document VARCHAR;
ALTER TABLE tokens ADD COLUMN document VARCHAR;
UPDATE sentences SET document = source;
UPDATE tokens SET document = sentences.document FROM sentences WHERE tokens.sentence_id = sentences.sentence_id;

CREATE TABLE lexstore.history (
    time TIMESTAMP, command VARCHAR, name VARCHAR, kind VARCHAR, event VARCHAR,
    inputs STRUCT(file VARCHAR, sha256 VARCHAR)[], version VARCHAR, libraries VARCHAR, owner VARCHAR
);
CREATE TABLE lexstore.map_words (owner VARCHAR, word VARCHAR, fold INTEGER);
CREATE TABLE lexstore.surprisals (owner VARCHAR, token_id BIGINT, surprisal FLOAT, entropy FLOAT);

-- Which columns of the user's tables hold token ids, and of which that is unknown.
-- A table that is not listed is judged by its columns' names.
CREATE TABLE lexstore.token_columns (table_name VARCHAR, column_names VARCHAR[], unknown_names VARCHAR[]);
