"""Reads a store."""
