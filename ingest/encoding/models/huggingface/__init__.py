"""What `transformer.py` needs of Hugging Face's libraries: checkpoints, tokenizers and packed attention."""
