"""Analyses of stored vectors."""
