"""The experiments of two papers, as short programs over the public analysis functions."""
