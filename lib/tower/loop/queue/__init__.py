"""The queue: tasks that wait their turn, in any number of projects, and one runner that works through them.

- `tasks` is the stored list. It says what the user asked for, and little of what came of it.
- `facts` reads what came of each task from its run. The run's id is chosen when the task is added, so the two
  stay tied whenever the runner is killed, and whoever carries the run on.
- `order` decides, from those facts alone, where each task stands and which runs next.
- `runner` starts one loop after another, under one budget and one deadline.
- `changes` has what the user does to the list, which may be while the runner works.
- `views` has the list and the summary.
"""
