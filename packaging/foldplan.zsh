#compdef foldplan
# zsh completion for foldplan. Commands and options are read from its --help.

local program=$words[1]
if ((CURRENT == 2)); then
    compadd -- $($program --help 2>/dev/null | sed -n 's/^ *foldplan \([a-z]\{1,\}\) .*/\1/p')
elif [[ $PREFIX == -* ]]; then
    compadd -- $($program $words[2] --help 2>/dev/null | grep -oE -- '--[a-z][a-z-]*')
else
    _files
fi
