
_muster() {
    local -a offers
    offers=(${(f)"$(_muster_offers_after "${(@)words[2,CURRENT-1]}")"})
    if [[ $PREFIX != -* ]]; then
        (( ${offers[(Ie)/]} )) && { _files; return }
        offers=(${offers:#-*})
    fi
    offers=(${offers:#/})
    _describe muster offers
}

_muster "$@"
