"""What Tower does when a client calls one of its hooks. Start with `runner.py`."""
