#!/bin/sh
# Run `tower loop` in the current folder, setting Tower up first if need be. --demo runs `tower demo`.
set -eu

checkout() (
  script=$0
  while [ -L "$script" ]; do
    CDPATH='' cd -P -- "$(dirname -- "$script")"
    script=$(readlink "./${script##*/}")
  done
  CDPATH='' cd -P -- "$(dirname -- "$script")/.." && pwd
)

if [ "${1:-}" = --demo ]; then
  shift
  set -- demo "$@"
else
  set -- loop "$@"
fi

sh "$(checkout)/loop/setup.sh"
# With exec, signals reach the loop itself, and one that nohup ignores stays ignored.
exec "$(checkout)/.venv/bin/tower" "$@"
