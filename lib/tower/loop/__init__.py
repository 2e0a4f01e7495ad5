"""The loop: one task, worked through the night in fresh sessions that are joined by a handoff.

Read it from the outside in:

- `start` takes the lock, finds the run and checks that it can work.
- `supervisor` works while there is room and waits when there is none. Only it changes the run's state.
- `session` runs one client from its prompt to its result.

Four modules hold the decisions. They take values and return values, and no model has a say in them:

- `gate`: which agent works next, or until when to wait.
- `tracker`: when a running session has to wind down or be ended.
- `budget`: the ceilings that those two keep to, at the rate that `meter` measures.
- `outcome`: whether the run goes on after a session, and if not, why.

`workspace` and `acceptance` look after the user's files, with the packages `git`, `commit`, `protection` and
`worktree`. `queue` starts one run after another, and `views` prints them.
"""
