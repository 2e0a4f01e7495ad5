#!/bin/sh
# Install Tower from this checkout. Arguments go to `tower install`.
set -eu

checkout=$(CDPATH='' cd -- "$(dirname -- "$0")" && pwd -P)
tower=$checkout/.venv/bin/tower
bin=$HOME/.local/bin

# A link from another checkout gives way. Any other program of that name stays.
link_command() {
  if [ -e "$bin/tower" ]; then
    case $(readlink "$bin/tower") in
      "$tower") return ;;
      */.venv/bin/tower) grep -q 'tower\.cli\.main' "$bin/tower" || return 0 ;;
      *) return ;;
    esac
  fi
  mkdir -p "$bin"
  ln -sf "$tower" "$bin/tower"
  printf 'Linked %s\n' "$bin/tower"
}

say_if_out_of_reach() {
  found=$(command -v tower) || found=
  if [ "$(readlink "$bin/tower")" != "$tower" ]; then
    printf '\n%s is another program, so it was left alone. Run Tower as:\n  "%s"\n' "$bin/tower" "$tower"
  elif [ -z "$found" ]; then
    printf "\n%s is not on your PATH. Add this to your shell's start-up file:\n" "$bin"
    echo "  export PATH=\"\$HOME/.local/bin:\$PATH\""
  elif [ "$found" != "$tower" ] && [ "$(readlink "$found")" != "$tower" ]; then
    printf '\n%s comes before %s on your PATH.\n' "$found" "$bin/tower"
  fi
}

sh "$checkout/loop/setup.sh"
for argument; do
  case $argument in --dry-run | --help | -h) exec "$tower" install "$@" ;; esac
done
link_command
"$tower" install "$@"
say_if_out_of_reach
