"""The kinds of model, one in each file. `network.py` says what a kind provides, and `kinds.py` lists them."""
