"""Simulated nights. The loop and its files are real. The clock, the clients and the models are not.

- `night` plays one seeded night, and starts the loop again each time that it is killed.
- `world` is what is true: the clock, the subscriptions and the work that is left.
- `client` is what the loop starts. It gives the events of `core/events.py`, and is reached by a real route.
- `model` chooses what a session does, well or badly.
- `scorer` and `session_scorer` record what the loop was shown, and count the promises that it broke.
- `counts` names all that is counted.
- `faults` breaks the loop on purpose, to show that the scorer notices.
- `weeks` is a second simulation, of the budget and the queue.
"""
