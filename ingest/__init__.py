"""Writes a store."""
