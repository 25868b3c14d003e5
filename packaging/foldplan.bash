# bash completion for foldplan. Commands and options are read from its --help.

_foldplan() {
    local program=${COMP_WORDS[0]/#\~/$HOME} word=${COMP_WORDS[COMP_CWORD]} choices
    if ((COMP_CWORD == 1)); then
        choices=$("$program" --help | awk '/^  foldplan / && !seen[$2]++ { print $2 }')
    elif [[ $word == -* ]]; then
        choices=$("$program" "${COMP_WORDS[1]}" --help | awk '/^  --/ { print $1 }')
    else # an option's choices, where its help spells them as a|b
        choices=$("$program" "${COMP_WORDS[1]}" --help |
            awk -v option="${COMP_WORDS[COMP_CWORD - 1]}" '$1 == option && $2 ~ /[|]/ { print $2 }' |
            tr '|' '\n' | grep -oE '^[a-z][a-z0-9-]*')
    fi 2>/dev/null
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _foldplan foldplan
