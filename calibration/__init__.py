"""Simulations that check how often the intervals cover, and how often the tests find what is not there."""
