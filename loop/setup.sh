#!/bin/sh
# Make .venv in this checkout, or bring it up to date. install.sh and loop.sh run this first.
set -eu
CDPATH='' cd -P -- "$(dirname -- "$0")/.."
exec </dev/null >&2 # The caller's input and output are Tower's.

HOW_TO_GET_UV="install uv, which brings its own Python, and run this again: brew install uv, or
      curl -LsSf https://astral.sh/uv/install.sh | sh"

has() { command -v "$1" >/dev/null 2>&1; }

fail() {
  printf 'tower: %s\nhint: %s\n' "$1" "$2"
  exit 1
}

# An environment is made for one place and one list of dependencies.
recipe() {
  pwd
  cat pyproject.toml
}

up_to_date() {
  [ -x .venv/bin/python ] && [ -x .venv/bin/tower ] && [ "$(cat .venv/recipe 2>/dev/null)" = "$(recipe)" ]
}

# Two loops may start together. The link's target is the process that holds it.
lock() {
  { mkdir -p .venv && [ -w .venv ]; } || fail "$PWD/.venv cannot be written" "clone Tower into a folder of your own"
  until ln -s $$ .venv/setup.lock 2>/dev/null; do
    if holder=$(readlink .venv/setup.lock) && ! kill -0 "$holder" 2>/dev/null; then
      rm -f .venv/setup.lock
    elif [ $((waited += 1)) -gt 600 ]; then
      fail "another set-up has not ended" "if none is running, remove $PWD/.venv"
    else
      [ "$waited" != 3 ] || echo "Waiting for another set-up (process $holder)"
      sleep 1
    fi
  done
  trap 'rm -f .venv/setup.lock' EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM
}

# Fails for a Python that is too old, and for a name with nothing behind it, such as a pyenv shim.
minor_version() {
  "$1" -I -c 'import sys; assert sys.version_info >= (3, 10); print(sys.version_info[1])' 2>/dev/null
}

newest_python() {
  newest='' best=0
  for name in python3 python $(awk 'BEGIN { for (n = 30; n >= 10; n--) print "python3." n }'); do
    if has "$name" && minor=$(minor_version "$name") && [ "$minor" -gt "$best" ]; then
      newest=$name best=$minor
    fi
  done
  echo "$newest"
}

make_environment() {
  rm -rf .venv/bin .venv/lib .venv/lib64 .venv/pyvenv.cfg
  if has uv; then
    uv venv --quiet --allow-existing --no-project --python '>=3.10' .venv
    return
  fi
  python=$(newest_python)
  [ -n "$python" ] || fail "Tower needs Python 3.10 or newer, and none is on PATH" "$HOW_TO_GET_UV"
  "$python" -I -m venv --without-pip .venv
}

install_packages() {
  if has uv; then
    uv pip install --quiet --python .venv/bin/python --reinstall-package agent-tower --editable .
    return
  fi
  if ! .venv/bin/python -I -c 'import pip' 2>/dev/null && ! .venv/bin/python -I -m ensurepip >/dev/null; then
    fail "this Python has no pip; on Debian and Ubuntu it comes with python3-venv" "$HOW_TO_GET_UV"
  fi
  .venv/bin/python -I -m pip install --quiet --disable-pip-version-check --editable .
}

up_to_date && exit
waited=0
lock
up_to_date && exit
printf 'Setting Tower up in %s\n' "$PWD/.venv"
minor_version .venv/bin/python >/dev/null || make_environment
install_packages || fail "Tower's dependencies could not be installed" "see the error above, then run this again"
recipe >.venv/recipe
