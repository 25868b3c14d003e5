"""The command as a newcomer meets it: help, mistakes, completion and progress."""

import os
import pty
import re
import shutil
import subprocess

import pytest
from support.command import FOLDPLAN, ROOT, run
from support.files import contents
from support.manual import all_options, commands, options_of
from support.shipping import call


def test_the_version_is_the_headers():
    version = run("--version").stdout.removeprefix("foldplan ").strip()
    assert f'FOLDPLAN_VERSION "{version}"' in (ROOT / "api" / "foldplan.h").read_text()


def test_help_is_output_only_when_asked_for():
    assert run(status=2).stderr == run("--help").stdout
    assert run("help", "fold").stdout == run("fold", "-h").stdout


@pytest.mark.parametrize(
    ("line", "status", "says"),
    [
        ("flod in.onnx", 2, "no command 'flod'"),
        ("in.onnx", 2, "`foldplan plan in.onnx`"),
        ("fold", 2, "needs MODEL"),
        ("fold in.onnx", 2, "needs -o OUT"),
        ("fold in.onnx out.onnx", 2, "put -o before it"),
        ("fold in.onnx -o", 2, "-o needs a value"),
        ("fold in.onnx -o -", 2, "cannot go to standard output"),
        ("plan in.onnx -o out.onnx", 2, "plan takes no -o"),
        ("plan in.onnx --host-buget 1G", 2, "did you mean --host-budget?"),
        ("plan in.onnx --frobnicate", 2, "try `foldplan plan --help`"),
        ("plan in.onnx --json --quiet", 2, "--json needs a value"),
        ("plan in.onnx --quiet=no", 2, "takes no value"),
        ("plan in.onnx --host-budget lots", 2, "such as 512MiB"),
        ("plan in.onnx --capacity 1G", 2, "only to: pack"),
        ("plan in.onnx --graph p.jpg", 2, ".svg"),
        ("plan in.onnx --json ./in.onnx", 2, "both as a report and as the input"),
        ("plan in.onnx --json - --buffers -", 2, "two reports"),
        ("fold in.onnx -o out.onnx --graph absent/p.svg", 1, "folder does not exist"),
        ("plan -- --absent.onnx", 1, "--absent.onnx"),
    ],
)
def test_a_mistake_gets_one_line_before_any_work(folder, line, status, says):
    before = contents(folder)
    done = run(*line.split(), cwd=folder, status=status)
    assert says in done.stderr and done.stderr.count("\n") == 1 and done.stdout == ""
    assert contents(folder) == before


def test_render_does_not_replace_its_plan(folder):
    run("plan", "in.onnx", "--json", "plan.json", cwd=folder)
    assert (
        "would replace"
        in run("render", "plan.json", "-o", "plan.json", cwd=folder, status=1).stderr
    )


def on_a_terminal(*command, cwd):
    ours, theirs = pty.openpty()
    with subprocess.Popen(command, cwd=cwd, stdout=theirs, stderr=theirs), open(ours, "rb", 0) as f:
        os.close(theirs)
        screen = b""
        try:
            while more := f.read(4096):
                screen += more
        except OSError:  # how Linux says that the other side has closed
            pass
    return screen.decode()


def test_a_verdict_is_said_once_where_outputs_meet_and_else_also_as_an_error(folder):
    arguments = ["fold", "in.onnx", "-o", "out.onnx", "--host-budget", "1KiB"]
    assert run(*arguments, cwd=folder, status=3).stderr.startswith("foldplan: ")
    screen = on_a_terminal(FOLDPLAN, *arguments, cwd=folder)
    assert "--host-budget" in screen and "foldplan: " not in screen
    assert "foldplan: " in on_a_terminal(FOLDPLAN, *arguments, "-q", cwd=folder)
    with open(folder / "log", "w") as log:
        subprocess.run([FOLDPLAN, *arguments], cwd=folder, stdout=log, stderr=log, check=False)
    assert (folder / "log").read_text().count("needs --host-budget") == 1


@pytest.mark.skipif(not shutil.which("strace"), reason="needs strace")
def test_a_slow_fold_has_a_bar_only_on_a_terminal(folder):
    slowly = ["strace", "-fo/dev/null", "-einject=pwrite64,pwritev:delay_enter=40ms", FOLDPLAN]
    slowly += ["fold", "in.onnx", "-o", "out.onnx", "--tile-size=1KiB", "--threads=1", "--no-sync"]
    screen = on_a_terminal(*slowly, cwd=folder)
    assert re.search(r"\rfold \[#+ +\] [\d.]+ of [\d.]+ .iB, \d+:\d\d left", screen), screen
    assert re.search(r"\r\x1b\[K[^\r]*Folded", screen)
    assert not re.search("[\r\x1b]", call(*slowly, cwd=folder))


def test_the_man_page_has_every_command_and_option_once(prefix):
    page = (prefix / "share/man/man1/foldplan.1").read_text().replace("\\-", "-")
    assert sorted(re.findall(r"^\.B --([a-z-]+)", page, re.M)) == sorted(all_options())
    assert re.findall(r"^\.B foldplan ([a-z]+)", page, re.M) == commands()


def complete_in_bash(prefix, words):
    script = f"""source {prefix}/share/bash-completion/completions/foldplan
        COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)); _foldplan; echo "${{COMPREPLY[@]}}" """
    return call("bash", "-c", script, "-", FOLDPLAN, *words).split()


def complete_in_zsh(prefix, words):
    if not shutil.which("zsh"):
        pytest.skip("needs zsh")
    script = f"""fpath=({prefix}/share/zsh/site-functions); autoload _foldplan
        compadd() print -- ${{${{(P)2}}%%:*}}; _describe() compadd "$@"; _files() :
        words=("$@") CURRENT=$# PREFIX=$@[-1]; _foldplan"""
    return call("zsh", "-fc", script, "-", FOLDPLAN, *words).split()


@pytest.mark.parametrize("complete", [complete_in_bash, complete_in_zsh])
def test_completion(prefix, complete):
    assert complete(prefix, [""]) == commands()
    assert complete(prefix, ["fold", "--"]) == [f"--{name}" for name in options_of("fold")]
    assert complete(prefix, ["plan", "--device", ""]) == ["auto", "cpu", "cuda"]
    assert complete(prefix, ["plan", "--json", ""]) == []
