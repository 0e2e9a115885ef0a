"""Maps from vectors to features: fitted ones, held-out predictions, and their scores."""
