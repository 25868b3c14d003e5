#!/bin/sh
# Prints the man page of PROGRAM. Its commands and options come from its --help.
set -eu
program=$1

escape() {
    sed -e 's/\\/\\e/g' -e 's/-/\\-/g'
}

# Turns "  TERM  text", whose text may be on the next line, into tagged paragraphs under the
# headings that they had. Each term and each heading appears once.
paragraphs() {
    awk -v pattern="^  $1" '
        function emit(text) {
            if (!(heading in body)) order[count++] = heading
            if (!seen[term]++) body[heading] = body[heading] ".TP\n.B " term "\n\\&" text "\n"
            term = ""
        }
        /^[A-Z][a-z ]*:$/ { heading = ".SS " substr($0, 1, length - 1) "\n" }
        term { sub(/^ +/, ""); emit($0); next }
        $0 ~ pattern {
            line = substr($0, 3); sub(/ +$/, "", line); term = line; sub(/  .*/, "", term)
            if (term != line) { line = substr(line, length(term) + 1); sub(/^ +/, "", line); emit(line) }
        }
        END { for (i = 0; i < count; i++) printf "%s%s", order[i], body[order[i]] }'
}

overview=$("$program" --help | sed '/^For example/,$d')
commands=$(echo "$overview" | awk '/^  foldplan / { print $2 }')

cat <<END
.TH FOLDPLAN 1 "" "$("$program" --version)"
.SH NAME
foldplan \- predict how much memory a model will take, and write a model that fits
.SH SYNOPSIS
.B foldplan
.I COMMAND FILE
.RI [ OPTION ...]
.SH DESCRIPTION
$(echo "$overview" | sed '/^$/,$d' | escape)
Results go to standard output; progress and errors to standard error.
.SH COMMANDS
$(echo "$overview" | escape | paragraphs foldplan)
.SH OPTIONS
.B foldplan COMMAND \-\-help
lists those that a command takes.
Sizes such as 512MiB, 8GiB and 8G are binary; 80GB is decimal; a bare number is bytes.
$(for command in $commands; do "$program" "$command" --help; done | escape | paragraphs '.-.-')
.SH EXIT STATUS
.TP
0
Done.
.TP
1
Bad input, or a failed operation.
.TP
2
Wrong usage.
.TP
3
Over budget.
.TP
4
There is a budget, but a size is unknown or assumed.
.SH ENVIRONMENT
.TP
.B FOLDPLAN_CUDA_PATH
Folders, with colons between, in which to look first for cuBLAS and cuDNN.
.SH EXAMPLES
.nf
$("$program" --help | sed -n '/^For example/,/^$/s/^  //p' | escape)
.fi
.SH SEE ALSO
.BR dot (1)
END
