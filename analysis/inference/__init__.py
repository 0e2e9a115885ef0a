"""Every interval and test that an analysis reports."""
