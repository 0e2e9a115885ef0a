"""Vectors that other tools made."""
