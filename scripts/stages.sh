#!/usr/bin/env bash
# usage: stages.sh "COMMAND WORDS"...
# Runs every command, even after one fails, and ends with the total of their tests.
source "$(dirname "$0")/common.sh"

# Each run of tests appends a line to this file: passed, failed, skipped.
LOCKSTEP_TALLY=$(mktemp)
export LOCKSTEP_TALLY
trap 'rm -f "$LOCKSTEP_TALLY"' EXIT

summary=""
for stage; do
    printf '\n=== %s\n' "$stage"
    read -ra words <<<"$stage"
    start=$SECONDS
    attempt "${words[@]}"
    verdict=ok
    ((attempt_status == 0)) || verdict=FAILED
    summary+=$(printf '\n%-6s %5d s  %s' $verdict $((SECONDS - start)) "$stage")
done

echo "$summary"
awk '{ passed += $1; failed += $2; skipped += $3 }
     END {
         printf "%d passed, %d failed%s\n", passed, failed, skipped ? ", " skipped " skipped" : ""
         exit (failed > 0)
     }' "$LOCKSTEP_TALLY"
