# shellcheck shell=bash

# _muster_offers_after WORD...: what may follow these words of a command line.
_muster_offers_after() {
    local word command=muster flag=
    for word; do
        if [[ $word == "=" ]]; then
            continue # Bash splits --flag=value in three.
        elif [[ $flag != "" ]]; then
            flag=
        elif _muster_offers "$command $word" >/dev/null; then
            case $word in
            -*) flag=" $word" ;;
            *) command+=" $word" ;;
            esac
        fi
    done
    _muster_offers "$command$flag"
}
