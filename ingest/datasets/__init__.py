"""Published data sets, read as their makers ship them."""
