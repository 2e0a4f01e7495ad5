"""Reading the project through git: what has changed, what is unfinished, and what would fail tonight."""
