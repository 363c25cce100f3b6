#!/bin/sh
# Usage: ci.sh plan|apply
# `plan` is for a pull request, and `apply` for a merge. Both need MUSTER_URL and MUSTER_TOKEN.
set -eu
cd "$(dirname "$0")"

case ${1-} in
plan)
    muster apply -f . --prune --dry-run
    ;;
apply)
    commit=$(git log -1 --format='%h %s')
    muster apply -f . --prune -m "$commit"
    ;;
*)
    echo "Usage: $0 plan|apply" >&2
    exit 2
    ;;
esac
