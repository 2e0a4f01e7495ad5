#!/bin/sh
# Make the virtual environment .venv in this checkout, or bring it up to date.
# install.sh and loop.sh both run this first. It uses uv if that is on PATH, and otherwise venv and pip.
set -eu
CDPATH='' cd -P -- "$(dirname -- "$0")/.."
exec </dev/null >&2 # The caller's input and output are meant for Tower, not for the set-up.

LOCK=.venv/setup.lock
LOCK_TIMEOUT_SECONDS=600
SECONDS_BEFORE_WAIT_MESSAGE=3
HOW_TO_GET_UV="Install uv, which brings its own Python, then run this again. To get uv: brew install uv, or
      curl -LsSf https://astral.sh/uv/install.sh | sh"

has_command() {
  command -v "$1" >/dev/null 2>&1
}

# Usage: fail MESSAGE HINT
fail() {
  printf 'tower: %s\nhint: %s\n' "$1" "$2"
  exit 1
}

# Print what the environment depends on: the checkout's path, and the list of dependencies.
recipe() {
  pwd
  cat pyproject.toml
}

is_up_to_date() {
  [ -x .venv/bin/python ] && [ -x .venv/bin/tower ] && [ "$(cat .venv/recipe 2>/dev/null)" = "$(recipe)" ]
}

# Two loops may start together. The lock is a symbolic link, whose target is the id of the process that holds it.
take_lock() {
  if ! mkdir -p .venv || [ ! -w .venv ]; then
    fail "$PWD/.venv cannot be written" "Clone Tower into a folder of your own."
  fi
  seconds_waited=0
  until ln -s $$ "$LOCK" 2>/dev/null; do
    if holder=$(readlink "$LOCK") && ! kill -0 "$holder" 2>/dev/null; then
      rm -f "$LOCK" # Its holder has died.
      continue
    fi
    seconds_waited=$((seconds_waited + 1))
    if [ "$seconds_waited" -gt "$LOCK_TIMEOUT_SECONDS" ]; then
      fail "another set-up of Tower has not ended" "If none is running, delete $PWD/.venv and run this again."
    fi
    if [ "$seconds_waited" -eq "$SECONDS_BEFORE_WAIT_MESSAGE" ]; then
      echo "Waiting for another set-up of Tower (process $holder)"
    fi
    sleep 1
  done
  trap 'rm -f "$LOCK"' EXIT
  # Some shells skip the EXIT trap when a signal ends them.
  trap 'exit 130' INT
  trap 'exit 143' TERM
}

# Print the 12 of a Python 3.12. This fails if the Python is too old, or is a pyenv shim with nothing behind it.
minor_version() {
  "$1" -I -c 'import sys; assert sys.version_info >= (3, 10); print(sys.version_info[1])' 2>/dev/null
}

# Print the name of the newest usable Python on PATH, or nothing.
newest_python() {
  newest_name=''
  newest_minor=0
  versioned_names=$(awk 'BEGIN { for (minor = 30; minor >= 10; minor--) print "python3." minor }')
  for name in python3 python $versioned_names; do
    if has_command "$name" && minor=$(minor_version "$name") && [ "$minor" -gt "$newest_minor" ]; then
      newest_name=$name
      newest_minor=$minor
    fi
  done
  echo "$newest_name"
}

make_environment() {
  rm -rf .venv/bin .venv/lib .venv/lib64 .venv/pyvenv.cfg # The folder itself stays, because it holds the lock.
  if has_command uv; then
    uv venv --quiet --allow-existing --no-project --python '>=3.10' .venv
    return
  fi
  python=$(newest_python)
  if [ -z "$python" ]; then
    fail "Tower needs Python 3.10 or newer, and none is on PATH" "$HOW_TO_GET_UV"
  fi
  "$python" -I -m venv --without-pip .venv
}

install_packages() {
  if has_command uv; then
    uv pip install --quiet --python .venv/bin/python --reinstall-package agent-tower --editable .
    return
  fi
  if ! .venv/bin/python -I -c 'import pip' 2>/dev/null && ! .venv/bin/python -I -m ensurepip >/dev/null; then
    fail "this Python has no pip (on Debian and Ubuntu, the package python3-venv adds it)" "$HOW_TO_GET_UV"
  fi
  .venv/bin/python -I -m pip install --quiet --disable-pip-version-check --editable .
}

if is_up_to_date; then
  exit
fi
take_lock
if is_up_to_date; then # Another set-up did the work while this one waited.
  exit
fi
printf 'Setting Tower up in %s\n' "$PWD/.venv"
if ! minor_version .venv/bin/python >/dev/null; then
  make_environment
fi
if ! install_packages; then
  fail "Tower's dependencies could not be installed" "Correct the error above, then run this again."
fi
recipe >.venv/recipe
