"""`--worktree`: a checkout of the run's own, away from the user's."""
