"""Sentences in, one vector per word and layer out."""
