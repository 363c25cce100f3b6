# shellcheck shell=bash

# A controller that is slow or away must not hold up the prompt.
_muster_policies() {
    timeout 2 muster policy list 2>/dev/null | awk 'NR > 1 { print $1 }'
}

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
    if [[ $flag == " --policy" ]]; then
        _muster_policies
    else
        _muster_offers "$command$flag"
    fi
}
