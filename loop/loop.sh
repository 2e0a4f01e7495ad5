#!/bin/sh
# Run `tower loop` in the current folder, after setting Tower up in this checkout if that is needed.
# With --demo as the first argument, run `tower demo` instead.
set -eu

# Print the checkout that holds this script, following any links to it. The body is a subshell, so that
# its `cd` does not move the caller.
find_checkout() (
  script=$0
  while [ -L "$script" ]; do
    CDPATH='' cd -P -- "$(dirname -- "$script")"
    script=$(readlink "./${script##*/}")
  done
  CDPATH='' cd -P -- "$(dirname -- "$script")/.."
  pwd
)

# This script sets no variables outside a subshell: one that the caller exports would reach the agent changed.
if [ "${1:-}" = --demo ]; then
  shift
  set -- demo "$@"
else
  set -- loop "$@"
fi

sh "$(find_checkout)/loop/setup.sh"
# With exec, signals reach the loop itself, and a signal that nohup ignores stays ignored.
exec "$(find_checkout)/.venv/bin/tower" "$@"
