"""Putting the scratch project's repository into the states that people keep theirs in."""

from contextlib import contextmanager

CONFLICT = "<<<<<<< HEAD\nours\n=======\ntheirs\n>>>>>>> other\n"


def shell(scratch, script):
    """Run a script in the project. Each of its commands must succeed."""
    process = scratch.run("sh", "-ec", script)
    assert process.returncode == 0, process.stderr


def diverge(scratch):
    """Make the branch `other`, whose app.py conflicts with that of `main`."""
    shell(scratch, "git checkout -qb other; echo theirs > app.py; git commit -qam Theirs")
    shell(scratch, "git checkout -q main; echo ours > app.py; git commit -qam Ours")


def add_submodule(scratch):
    """Commit the submodule `lib`, which holds lib.py."""
    shell(scratch, "git init -q ../lib; cd ../lib; echo 1 > lib.py; git add .; git commit -qm Library")
    shell(scratch, "git -c protocol.file.allow=always submodule -q add ../lib lib; git commit -qm Submodule")


def hook(scratch, name, script):
    scratch.write(f".git/hooks/{name}", f"#!/bin/sh\n{script}\n").chmod(0o755)


@contextmanager
def agents_turn(committer):
    committer.before_session()
    try:
        yield
    finally:
        committer.after_session()
