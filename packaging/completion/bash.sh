# shellcheck shell=bash

_muster() {
    local typed=${COMP_WORDS[COMP_CWORD]#=} word
    COMPREPLY=()
    while IFS=: read -r word _; do
        if [[ $word == / ]]; then
            compopt -o default 2>/dev/null
        elif [[ $word == "$typed"* && ($word != -* || $typed == -*) ]]; then
            COMPREPLY+=("$word")
        fi
    done < <(_muster_offers_after "${COMP_WORDS[@]:1:COMP_CWORD-1}")
}

complete -F _muster muster
