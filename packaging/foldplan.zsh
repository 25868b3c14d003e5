#compdef foldplan
# zsh completion for foldplan. Commands and options are read from its --help.

local program=${~words[1]}
local -a choices
if ((CURRENT == 2)); then
    choices=(${(f)"$($program --help 2>/dev/null |
        sed -n '/^For example/q; s/^  foldplan \([a-z]*\) .*  /\1:/p')"})
    _describe command choices
elif [[ $PREFIX == -* ]]; then
    choices=(${(f)"$($program $words[2] --help 2>/dev/null |
        sed -n 's/^  \(--[a-z-]*\) [^ ]* */\1:/p')"})
    _describe option choices
else # an option's choices, where its help spells them as a|b
    choices=($($program $words[2] --help 2>/dev/null |
        awk -v option=$words[CURRENT-1] '$1 == option && $2 ~ /[|]/ { print $2 }' |
        tr '|' '\n' | grep -oE '^[a-z][a-z0-9-]*'))
    if (($#choices)); then compadd -a choices; else _files; fi
fi
