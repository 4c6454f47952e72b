#!/usr/bin/env bash
# Run the files in $E2E_TESTS, for "make check": first the tests that can share the machine, on
# every core, and then one by one those that are marked "alone".
set -u

source=$(dirname "$0")/../..
read -ra pytest <<<"${PYTEST:?}"
read -ra files <<<"$E2E_TESTS"
files=("${files[@]/#/$source/}")

workers=()
if "$PYTHON" -c 'import xdist' 2>/dev/null; then
    workers=(-n "$(nproc)")
else
    echo "pytest-xdist is not installed, so every test runs alone"
fi

"${pytest[@]}" "${workers[@]}" -m 'not alone' "${files[@]}"
together=$?
"${pytest[@]}" -m alone "${files[@]}"
alone=$?

# 5 means that pytest found no tests, which may be so of one pass.
case $together$alone in
00 | 05 | 50) exit 0 ;;
*) exit 1 ;;
esac
