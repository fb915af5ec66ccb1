#!/usr/bin/env bash
# Sourced by the scripts beside it. It moves to a temporary home directory that has a copy of the
# checkout in ~/redlock, as docs/installing.md expects, and gives them that page's blocks to run.
set -euo pipefail

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
# ccache keeps the cache of the real home directory.
export XDG_CACHE_HOME=${XDG_CACHE_HOME:-$HOME/.cache} CCACHE_BASEDIR=$work
export HOME=$work CMAKE_GENERATOR=Ninja

# The copy has the changes that are not committed yet, so that they are tested too.
git init --quiet --initial-branch=main redlock
git -C redlock --work-tree="$root" add --all
git -C redlock -c user.name=test -c user.email=test@example.com commit --quiet --message=Copy
git -C redlock reset --quiet --hard

version=$(sed -nE 's/^#define REDLOCK_VERSION_(MAJOR|MINOR|PATCH) //p' \
    redlock/include/redlock/version.hpp | paste -sd.)
passed=0

# check DESCRIPTION COMMAND...
check() {
    local description=$1 status
    shift
    set +e
    (set -ex && "$@") >log 2>&1
    status=$?
    set -e
    if ((status != 0)); then
        cat log
        echo "FAILED: $description"
        exit 1
    fi
    echo "ok: $description"
    passed=$((passed + 1))
}

run() { "$root/examples/with-servers" 1 "$@"; }

# block HEADING LANGUAGE [NUMBER [PAGE]] prints a fenced block of a section, or fails.
block() {
    awk -v heading="$1" -v fence="\`\`\`$2" -v wanted="${3:-1}" '
        inside && $0 == "```" { exit }
        inside { print }
        sub(/^#+ /, "") { section = $0 }
        section == heading && $0 == fence && ++count == wanted { inside = 1 }
        END { exit !inside }' "$root/${4:-docs/installing.md}"
}

# new_project DIRECTORY HEADING moves to a new directory, with the page's program and the
# CMakeLists.txt of that section.
new_project() {
    mkdir "$work/$1"
    cd "$work/$1"
    block Installing cpp >main.cpp
    block "$2" cmake >CMakeLists.txt
}

# build_and_lock HEADING [NUMBER] runs a section's commands, which must end in the program's output.
build_and_lock() {
    block "$1" sh "${2:-1}" >commands
    run bash -ex commands | tee output
    [[ $(tail -n 1 output) == "locked with redlock $version" ]]
}
