"""Corpora, tables and views, and the target words that tie a table to a corpus."""
