"""Every refusal names its cause and its fix, and has the same status in every command."""

import shutil
import struct
import subprocess
from pathlib import Path

import pytest

from harness import AS_NOBODY, MACHINE, TOOL, Recording, build, call_number, need, need_root, run
from incidents import dump, locks

COMMANDS = [("record", "-d", "0.1"), ("dump",), ("top", "-d", "0.1"), ("check",)]
WITHOUT_PTRACE = ("setpriv", "--bounding-set=-sys_ptrace")


def refusal(pid, status, **options):
    (message,) = {run(*command, "-p", pid, status=status, **options).stderr
                  for command in COMMANDS}
    return message


def guarded(start, how, *wrapper, directory=None):
    program = shutil.copy(build("guarded.c"), directory) if directory else build("guarded.c")
    target = start(*wrapper, program, how)
    return (target.pid, *map(int, target.greeting.split()))


def test_no_such_process():
    beyond = int(Path("/proc/sys/kernel/pid_max").read_text()) + 1
    assert refusal(beyond, 3) == f"attach-prof: no such process: {beyond}\n"


def test_a_zombie(start):
    parent, zombie, _ = guarded(start, "zombie")
    message = refusal(zombie, 3)
    assert "it is a zombie" in message and f"dump -p {parent}" in message


def test_another_user(start, nobody_tool):
    pid = locks(start, "held")
    message = refusal(pid, 4, tool=nobody_tool)
    assert f"cannot attach to {pid} (locks): it runs as uid 0 and you are uid 65534" in message
    assert "sudo" in message


def test_another_group(start, nobody_tool, public_dir):
    program = shutil.copy(build("locks.c"), public_dir)
    target = start("setpriv", "--reuid=65534", "--regid=7", "--clear-groups", program, "held")
    assert "it runs as gid 7 and you are gid 65534" in refusal(target.pid, 4, tool=nobody_tool)


def test_the_same_user_needs_no_privilege(start, nobody_tool, public_dir):
    target = start(*AS_NOBODY, shutil.copy(build("locks.c"), public_dir), "held")
    assert len(dump(target.pid, tool=nobody_tool)["stacks"]) == 3


def test_set_user_id(start, nobody_tool):
    pid, *_ = guarded(start, "set-user-id")
    assert "it runs set-user-ID as uid 0" in refusal(pid, 4, tool=nobody_tool)


def test_not_dumpable(start, nobody_tool, public_dir):
    pid, *_ = guarded(start, "undumpable", *AS_NOBODY, directory=public_dir)
    assert "it is not dumpable" in refusal(pid, 4, tool=nobody_tool)
    run("dump", "-p", pid)


def test_root_without_the_capability(start):
    need_root()
    message = refusal(locks(start, "held"), 4, tool=(*WITHOUT_PTRACE, TOOL))
    assert "it has capabilities that you lack" in message
    assert "--cap-add SYS_PTRACE" in message and "securityContext" in message
    assert "sudo" not in message


def test_the_capabilities_that_are_advised_suffice(start, nobody_tool):
    pid = locks(start, "held")

    def granted(names):
        return (*nobody_tool[:-1], f"--inh-caps={names}", f"--ambient-caps={names}",
                nobody_tool[-1])
    assert "CAP_DAC_READ_SEARCH too" in refusal(pid, 4, tool=granted("+sys_ptrace"))
    report = dump(pid, tool=granted("+sys_ptrace,+dac_read_search"))
    assert [stack["complete"] for stack in report["stacks"]] == [True] * 3


def test_from_inside_a_user_namespace(start):
    need("unshare")
    if subprocess.run(["unshare", "--map-root-user", "true"]).returncode:
        pytest.skip("user namespaces are not available")
    message = refusal(locks(start, "held"), 4, tool=("unshare", "--map-root-user", TOOL))
    assert "you are in a user namespace" in message


@pytest.mark.parametrize("name", ["ptrace", "process_vm_readv"])
def test_seccomp(start, monkeypatch, name):
    monkeypatch.setenv("ASAN_OPTIONS", "detect_leaks=0")  # the leak check itself needs ptrace
    message = refusal(locks(start, "held"), 4, tool=(build("without.c"), call_number(name), TOOL))
    assert f"a seccomp filter on attach-prof blocks {name}\n" in message


@pytest.mark.parametrize("level", [1, 2])
def test_hidepid(start, nobody_tool, level):
    need("unshare")
    mount = f'mount -t proc -o hidepid={level} proc /proc && exec "$@"'
    tool = ("unshare", "--mount", "sh", "-c", mount, "sh", *nobody_tool)
    assert "hidepid" in refusal(locks(start, "held"), 4, tool=tool)


def test_another_tracer(start):
    tracer, pid, _ = guarded(start, "traced-main")
    message = refusal(pid, 5)
    assert f"it is traced by {tracer} (" in message and "guarded traced-main" in message


def test_a_tracer_of_one_thread(start):
    tracer, pid, tid = guarded(start, "traced-thread")
    assert f"its thread {tid} is traced by {tracer} (" in refusal(pid, 5)


@pytest.mark.alone
def test_a_second_profiler_is_no_tracer(start):
    pid = start(build("crowd.c"), 0, 1).pid
    with Recording("-p", pid, "-F", 5000):
        for _ in range(15):
            run("dump", "-p", pid)


def test_a_process_whose_main_thread_has_exited(start):
    run("check", "-p", locks(start, "abandoned_by_main"))


def narrow_program(directory):
    if MACHINE == "x86_64":
        return build("narrow.S", "-m32", "-nostdlib", "-static", "-Wl,-z,noexecstack")
    # The same for 32-bit Arm, for which aarch64's tools cannot assemble.
    code = struct.pack("<7I", 0xe3a00001, 0xe28f1010, 0xe3a02006, 0xe3a07004, 0xef000000,  # write
                       0xe3a0701d, 0xef000000) + b"ready\n"  # pause
    base, headers = 0x10000, 52 + 32
    size = headers + len(code)
    program = directory / "narrow"
    program.write_bytes(
        struct.pack("<16s2H5I6H", b"\x7fELF\1\1\1", 2, 40, 1, base + headers, 52, 0, 0x5000000,
                    52, 32, 1, 0, 0, 0)
        + struct.pack("<8I", 1, 0, base, base, size, size, 5, base) + code)
    program.chmod(0o755)
    return program


def test_a_32_bit_program(start, tmp_path):
    try:
        target = start(narrow_program(tmp_path))
    except OSError:
        pytest.skip("this kernel does not run 32-bit programs")
    assert "it is a 32-bit program" in refusal(target.pid, 1)


def test_one_refusal_among_several_is_a_warning(start):
    _, traced, _ = guarded(start, "traced-main")
    _, zombie, _ = guarded(start, "zombie")
    for command in COMMANDS:
        assert "warning: cannot attach" in run(
            *command, "-p", f"{traced},{locks(start, 'held')}").stderr
        run(*command, "-p", f"{zombie},{traced}", status=5)
