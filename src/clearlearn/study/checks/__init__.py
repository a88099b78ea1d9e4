"""The choices that keep a score honest: roles, leaks, copies, the task and the folds."""
