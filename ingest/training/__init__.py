"""Static models, trained from a streamed corpus."""
