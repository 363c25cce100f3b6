# shellcheck shell=bash
# What the demo's stories are written with. They run inside the demo's folder, where the root of
# each host is sites/SUBCLOUD/HOST/root.

PATIENCE_SECONDS=90
declare -A pids=()
suggestions=()

heading() {
    if [[ -t 1 && -z ${NO_COLOR:-} ]]; then
        printf '\n\e[1m== %s\e[0m\n' "$*"
    else
        printf '\n== %s\n' "$*"
    fi
}

say() {
    printf '\n%s\n' "$*" | fold -s -w 96
}

fail() {
    echo "The demo failed: $*. Its logs are in $PWD/logs." >&2
    exit 1
}

# show COMMAND...: print it, then run it. Its output stays in $shown.
show() {
    printf '\n$ %s\n' "$*"
    shown=$("$@") || fail "\"$*\" exited with $?"
    [[ -z $shown ]] || printf '%s\n' "$shown"
}

# show_failure COMMAND...: the same for a command that must exit with 1.
show_failure() {
    local status=0
    printf '\n$ %s\n' "$*"
    shown=$("$@" 2>&1) || status=$?
    printf '%s\n' "$shown"
    ((status == 1)) || fail "\"$*\" exited with $status"
}

# expect_shown TEXT...
expect_shown() {
    local text
    for text in "$@"; do
        [[ $shown == *"$text"* ]] || fail "that output should have said \"$text\""
    done
}

# await COMMAND...: repeat it until it succeeds.
await() {
    local deadline=$((SECONDS + PATIENCE_SECONDS))
    until "$@"; do
        require_all_running
        ((SECONDS < deadline)) || fail "waited ${PATIENCE_SECONDS}s for: $*"
        sleep 0.1
    done
}

# check_is SUBCLOUD CHECK STATUS
check_is() {
    [[ $(muster subcloud show "$1" -o json | tr -d ' \n') == *"\"$2\":{\"status\":\"$3\""* ]]
}

# host_is SUBCLOUD/HOST AVAILABILITY
host_is() {
    [[ $(muster host show "$1" -o json 2>&1 | tr -d ' ') == *"\"availability\":\"$2\""* ]]
}

# suggest COMMAND EXPLANATION: a line for the reader to try at the end.
suggest() {
    suggestions+=("$(printf '  %-58s # %s' "$1" "$2")")
}

# launch NAME COMMAND...: run it in the background until the demo ends, even by kill -9.
launch() {
    local name=$1
    shift
    : >"logs/$name.log"
    setpriv --pdeathsig TERM "$@" </dev/null >>"logs/$name.log" 2>&1 &
    pids[$name]=$!
}

# end NAME: fails unless it ends cleanly.
end() {
    local pid=${pids[$1]}
    unset "pids[$1]"
    kill "$pid" 2>/dev/null || true
    wait "$pid"
}

end_all() {
    local name status=0
    for name in "${!pids[@]}"; do
        end "$name" || status=1
    done
    # The guard of a host on trial outlives its agent, and ends when its lease is gone.
    rm -rf sites/*/*/state
    return "$status"
}

require_all_running() {
    local name
    for name in "${!pids[@]}"; do
        kill -0 "${pids[$name]}" 2>/dev/null ||
            fail "$name has ended, saying: $(tail -n 1 "logs/$name.log")"
    done
}

# start_agent SUBCLOUD HOST [FLAG...]
start_agent() {
    local home=$PWD/sites/$1/$2 token
    token=$(muster join-token create --subcloud "$1")
    MUSTER_JOIN=$token launch "$1-$2" \
        muster-agent --state "$home/state" --root "$home/root" --name "$2" "${@:3}"
}

# open_stage PROGRAMS FOLDER: enter the folder, emptied of any earlier demo.
open_stage() {
    programs=$1
    mkdir -p "$2"
    cd "$2" || exit 1
    if [[ ! -e .lock && -n $(ls -A) ]]; then
        echo "$PWD holds files that are not the demo's. Move them away first." >&2
        exit 1
    fi
    exec 9>>.lock
    if ! flock --nonblock 9; then
        echo "Another demo is running in $PWD. End it with Ctrl-C first." >&2
        exit 1
    fi
    find . -mindepth 1 ! -path ./.lock -delete
    mkdir logs

    # The reader's own settings would point the CLI at a real fleet.
    unset MUSTER_URL MUSTER_TOKEN MUSTER_CA MUSTER_JOIN
    export PATH=$programs:$PATH MUSTER_CONFIG=$PWD/controller/client.yaml
    trap 'trap "" INT TERM HUP; end_all || true' EXIT
    trap 'exit 130' INT
    trap 'exit 143' TERM HUP
}

print_suggestions() {
    heading "Your turn"
    say "The fleet stays up. In another terminal:"
    # shellcheck disable=SC2016 # $PATH is for the reader's shell to expand.
    printf '\n  cd %q\n  export PATH=%q:"$PATH" MUSTER_CONFIG=%q\n' \
        "$PWD" "$programs" "$MUSTER_CONFIG"
    printf '  unset MUSTER_URL MUSTER_TOKEN MUSTER_CA\n\n'
    printf '%s\n' "${suggestions[@]}"
    printf '\nThe dashboard (this link works once; "muster dashboard" makes another):\n\n  %s\n' \
        "$(muster dashboard 2>/dev/null)"
}

stay_up() {
    trap 'echo; exit 0' INT TERM
    say "Ctrl-C ends the controller and every agent."
    wait "${pids[controller]}" || fail "the controller has ended"
}
