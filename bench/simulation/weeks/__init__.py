"""Simulated weeks. The queue's runner, the loops and their files are real, and share one account.

- `week` plays one seeded week: the nightly commands, the person, the kills and the reboots.
- `clock` lets several loops run at once, and the same way each time.
- `vendor` is the account's true use, and the limits that the user set on it.
- `session` is the client and the model. They behave well: `night` has those that do not.
- `scorer` defines each measure. It asks the loop nothing.
- `faults` breaks the budget and the queue on purpose, to show that each measure can fail.
"""
