"""The help, the man page and the completions name the same options."""

import os
import re
import subprocess

import pytest

from harness import SOURCE, build, need, run

COMPLETION = SOURCE / "contrib" / "completion"
COMMANDS = re.findall(r"^  attach-prof \[?(\w+)", run("--help").stdout, re.MULTILINE)[1:]


def options_in_help(command):
    lines = re.findall(r"^ +(?:(-\w), )?(--[\w-]+)", run(command, "--help").stdout, re.MULTILINE)
    return {option for line in lines for option in line if option}


def bash_offers(*words):
    script = 'source "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); _attach_prof; ' \
             'printf "%s\\n" "${COMPREPLY[@]}"'
    return subprocess.check_output(["bash", "-c", script, COMPLETION / "attach-prof",
                                    "attach-prof", *words], text=True).splitlines()


def zsh_offers(line, tmp_path):
    """What an interactive zsh lists when Ctrl-D is typed after the line."""
    need("zsh")
    (tmp_path / ".zshrc").write_text(f"""
        fpath=({COMPLETION} $fpath); autoload compinit; compinit -uD
        PS1=READY; LISTMAX=99999; stty rows 9999 columns 200""")
    script = """zmodload zsh/zpty; zpty shell zsh -di; zpty -r shell seen '*READY*'
                zpty -wn shell "$1"$'\\x04\\x15print FINI""SHED\\n'
                zpty -r shell seen '*FINISHED*'; print -r -- $seen"""
    return subprocess.check_output(["zsh", "-fc", script, "zsh", line], text=True, timeout=60,
                                   env={"PATH": "/usr/bin:/bin", "ZDOTDIR": tmp_path,
                                        "TERM": "dumb"}, errors="replace")


def test_the_man_page_has_every_command_and_option_and_no_others():
    page = (SOURCE / "man" / "attach-prof.1").read_text()
    items = " ".join(re.findall(r"^\.It (Fl .*)", page, re.MULTILINE)).replace("\\-", "-")
    assert {f"-{name}" for name in re.findall(r"Fl (\S+)", items)} == \
        set().union(*map(options_in_help, COMMANDS))
    description = page.partition(".Sh OPTIONS")[0]
    assert set(COMMANDS) == set(re.findall(r"^\.It Cm (\w+)$", description, re.MULTILINE))


def test_both_shells_offer_the_commands(tmp_path):
    assert sorted(bash_offers("")) == sorted(COMMANDS) and len(COMMANDS) == 8
    assert set(re.findall(r"(\w+) +-- ", zsh_offers("attach-prof ", tmp_path))) == set(COMMANDS)


@pytest.mark.parametrize("command", COMMANDS)
def test_both_shells_offer_the_options_of(command, tmp_path):
    expected = options_in_help(command)
    assert set(bash_offers(command, "-")) == expected
    listed = re.sub(r" -- .*", "", zsh_offers(f"attach-prof {command} -", tmp_path))
    assert set(re.findall(r"(?<!\S)--?\w[\w-]*", listed)) == expected


def test_both_shells_offer_pids_with_their_names(start, tmp_path):
    pid = start(build("phases.c")).pid
    assert f"1,{pid} (phases)" in bash_offers("dump", "-p", "1,")
    assert bash_offers("-p", str(pid))[0].split()[0] == str(pid)
    assert re.search(rf"\b{pid}\b.* -- phases", zsh_offers("attach-prof -p ", tmp_path))


def test_both_shells_offer_names_and_run_none(start, tmp_path):
    start(build("titled.c"), "title", f"n{os.getpid()} $(id)")
    assert bash_offers("--name", f"n{os.getpid()}") == [rf"n{os.getpid()}\ \$\(id\)"]
    assert rf"n{os.getpid()}\ \$\(id\)" in zsh_offers("attach-prof --name n", tmp_path)
