"""From ROWS to what is fitted: usable rows, features, tasks, groups and folds."""
