"""Which picture a result gets, and how it is drawn."""
