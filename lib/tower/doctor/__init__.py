"""`tower doctor` and `tower demo`.

The hooks are silent while all is well, so a dead install looks like a working one. The doctor tells them
apart. `checks` runs every check in order, and each check yields `findings`. `live` goes further: it runs the
user's own client against a stand-in API, and reads what reaches the model. `demo` uses the same stand-in to
show the loop at work.
"""
