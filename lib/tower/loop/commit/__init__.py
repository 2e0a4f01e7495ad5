"""`--commit`: committing the agent's work, and none of the user's."""
