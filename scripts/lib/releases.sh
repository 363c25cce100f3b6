# shellcheck shell=bash
# The programs of the commits in tests/releases.txt. Source it after setup.sh.

# build_release COMMIT: into build-releases/COMMIT/bin, with its source beside that.
build_release() {
    local folder=build-releases/$1
    [[ ! -e $folder/complete ]] || return 0
    if ! git cat-file -e "$1^{commit}"; then
        # The tests that need it are skipped, or fail in CI.
        echo "Cannot build the release $1: there is no git history that has it." >&2
        return 0
    fi
    rm -rf "$folder"
    mkdir -p "$folder/source"
    # The build type None neither optimises nor adds debug data, which makes it the quickest.
    git archive "$1" | tar -x -C "$folder/source" &&
        cmake -S "$folder/source" -B "$folder" -G Ninja --log-level=WARNING \
            -DCMAKE_BUILD_TYPE=None &&
        cmake --build "$folder" --target musterd muster muster-agent &&
        touch "$folder/complete"
}

build_releases() {
    local commit commits
    mapfile -t commits < <(grep '^[0-9a-f]' tests/releases.txt)
    for commit in "${commits[@]}"; do
        build_release "$commit" || return
    done
}
