"""Looking after a store: `copy`, `rm` and `verify`."""
