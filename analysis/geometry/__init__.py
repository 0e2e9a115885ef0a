"""The shape of a space: cosines, representational similarity, clusters and layouts."""
