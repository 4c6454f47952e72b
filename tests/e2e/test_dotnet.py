"""The frames of .NET, against its own StackTrace and perf map."""

import json
import os
import re
import shutil

import pytest

from binaries import in_container
from harness import Target, build, functions, need_root, record, run, wait_until
from incidents import check
from languages import check_split, check_survives_damage, dump, frames_in, names_in, stack_of
from runtimes import DOTNET_VERSIONS, dotnet_command, dotnet_root

NO_DIAGNOSTICS = "DOTNET_EnableDiagnostics=0"
LONG_NAME = "Zahlungsläufe des Tages 日本 🧾"
PARK = "Shop.Program.Park"


def shop_command(version, setting=NO_DIAGNOSTICS):
    command = dotnet_command("Shop.cs", version, setting)
    return [*command, build("pinvoke.c", "-shared", "-fPIC"), command[-1]]


def busy_command(version, work):
    return [*dotnet_command("Busy.cs", version, NO_DIAGNOSTICS), work]


def parked(target, pid=None, *arguments):
    """A dump from when all of the target's threads have gone on from their traces to block."""
    def attempt():
        report = dump(pid or target.pid, *arguments)
        waiting = [stack for stack in report["stacks"] if PARK in functions(stack)
                   and re.match(r"System.Threading.(Monitor.Wait|Thread.Sleep)",
                                names_in("dotnet", stack)[0] or "")]
        return len(waiting) == len(json.loads(target.greeting)) and report

    return wait_until(attempt, "the threads to block")


def check_traces(report, target):
    for name, trace in json.loads(target.greeting).items():
        stack = stack_of(report, name)
        found = names_in("dotnet", stack)
        found = found[found.index(PARK):]
        if name == "catch":
            # The frames that threw are still on the stack, but StackTrace leaves them out.
            fault = found.index("Shop.Program.Fault")
            assert found[fault + 1] == "Shop.Program.Catch"
            del found[2:fault + 2]
        # It also lists each P/Invoke declaration, where the stack has the native function.
        assert found == [each for each in trace if ".native_" not in each], name
        assert stack["complete"], name


@pytest.fixture(scope="module", params=DOTNET_VERSIONS)
def shop(request):
    with Target(*shop_command(request.param)) as target:
        target.version, target.report = request.param, parked(target)
        yield target


def test_blocked_threads_have_the_frames_of_their_stack_traces(shop):
    check_traces(shop.report, shop)
    assert "Shop.Ledger.Entry`1.Überweisung.Post" in functions(stack_of(shop.report, LONG_NAME))
    assert all(stack["complete"] for stack in shop.report["stacks"])


def test_a_recording_has_them_too(shop):
    check_traces(record(shop.pid, duration="0.1s"), shop)


def test_blocked_threads_need_no_stop(shop):
    check_traces(dump(shop.pid, "--no-stop"), shop)


def test_a_frame_s_module_is_its_assembly(shop):
    def modules(thread):
        return {frame["function"]: frame["module"]
                for frame in frames_in("dotnet", stack_of(shop.report, thread))}

    (core,) = dotnet_root(shop.version).glob("shared/*/*/System.Private.CoreLib.dll")
    assert modules("coins")[PARK] == str(shop_command(shop.version)[-1])
    for thread in "coins", "strings":
        assert modules(thread)["System.Collections.Generic.List`1.Sort"] == str(core)
    assert modules("bytes")["Shop.Ledger.Settle"] == "Shop.dll"
    assert modules("emitted")["Emitted"] is None
    assert {(frame["file"], frame["line"]) for stack in shop.report["stacks"]
            for frame in frames_in("dotnet", stack)} == {(None, None)}


def test_native_calls_show_and_the_runtime_does_not(shop):
    def folded(*options):
        return run("-p", shop.pid, "-d", "0.1s", "-m", "wall", "-f", "folded", *options).stdout

    shown = folded()
    assert ("Shop.Program.CallNative;native_outer;Shop.Program.CalledByDelegate;native_inner;"
            f"Shop.Program.CalledDirectly;{PARK};") in shown
    assert f"Shop.Program.Finally;{PARK};" in shown
    assert re.search(r"^Shop.Program.Main;", shown, re.MULTILINE)
    assert re.search(r"hostfxr_main.*coreclr_execute_assembly.*Shop.Program.Main",
                     native := folded("--native"))
    assert "native_outer;IL_STUB_ReversePInvoke;" in native


def test_check_names_the_version(shop):
    (runtime,) = check(shop.pid)["runtimes"]
    assert runtime["version"] == str(shop.version) and "methods" in runtime["frames"]


def test_damaged_memory(shop):
    check_survives_damage("dotnet", shop.pid)


@pytest.mark.parametrize("version", DOTNET_VERSIONS)
def test_compiled_methods_have_the_names_of_the_perf_map(start, tmp_path, version):
    command = shop_command(version, "DOTNET_PerfMapEnabled=3")
    target = start(command[0], f"DOTNET_PerfMapJitDumpPath={tmp_path}", *command[1:])
    found = {frame["function"] for stack in parked(target)["stacks"]
             for frame in frames_in("dotnet", stack) if "Shop" in (frame["module"] or "")}
    target.send()
    text = (tmp_path / f"perf-{target.pid}.map").read_text(errors="replace")
    listed = {re.sub(r"\[.*\]", "", owner).replace("+", ".") + "." + method
              for owner, method in re.findall(r"\[Shop\] (.+?)::([^(]+)\(", text)}
    assert len(found) > 15 and found <= listed
    assert re.search(r"Shop.Program::Loop\(\)\[\w+OSR\]", text)


def test_an_application_s_own_launcher_is_hidden_too(start, tmp_path):
    command = shop_command(8)
    for file in command[-1].parent.iterdir():
        shutil.copy(file, tmp_path)
    (template,) = dotnet_root(8).glob("sdk/*/AppHostTemplate/apphost")
    # The SDK writes the assembly's name over this placeholder.
    launcher = tmp_path / "shop"
    launcher.write_bytes(re.sub(rb"c3ab8ff13720e8ad\w{48}", b"Shop.dll".ljust(64, b"\0"),
                                template.read_bytes()))
    launcher.chmod(0o755)
    target = start(*command[:-4], f"DOTNET_ROOT={dotnet_root(8)}",
                   f"LD_LIBRARY_PATH={dotnet_root(8).parent}", launcher, *command[-2:])
    assert re.search(r"^Shop.Program.Main;", run(
        "-p", target.pid, "-d", "0.1s", "-m", "wall", "-f", "folded").stdout, re.MULTILINE)


def test_in_a_container(start, tmp_path):
    need_root()
    *host, assembly, library, _ = shop_command(10)
    target = start(*in_container(
        f"mount -t tmpfs none {tmp_path}; cp {assembly.parent}/* {tmp_path}",
        *host, tmp_path / assembly.name, library, assembly))
    report = parked(target, target.child())
    check_traces(report, target)
    assert str(tmp_path / assembly.name) in {frame["module"]
                                             for frame in stack_of(report, LONG_NAME)["frames"]}


@pytest.mark.parametrize("claimed, cause", [(b"7", "this is .NET 7"), (b"9", "unknown layout")])
def test_an_unknown_runtime_gives_native_frames_and_says_so(start, tmp_path, claimed, cause):
    root = tmp_path / "dotnet"
    for part in "host", "shared/Microsoft.NETCore.App":
        shutil.copytree(dotnet_root(8) / part, root / part,
                        copy_function=lambda file, copy: os.symlink(file, copy)
                        if file.endswith(".dll") else shutil.copy(file, copy))
    shutil.copy(dotnet_root(8) / "dotnet", root)
    (runtime,) = root.glob("shared/*/*/libcoreclr.so")
    runtime.write_bytes(runtime.read_bytes().replace(b"@(#)Version 8", b"@(#)Version " + claimed))
    command = shop_command(8)
    target = start(*command[:-4], f"LD_LIBRARY_PATH={dotnet_root(8).parent}", root / "dotnet",
                   *command[-3:])
    report = dump(target.pid)
    assert not any(frames_in("dotnet", stack) for stack in report["stacks"])
    assert any("coreclr_execute_assembly" in functions(stack) for stack in report["stacks"])
    assert any(".NET shows only native frames" in line and cause in line
               for line in report["warnings"]), report["warnings"]


def test_a_command_gets_its_frames_once_it_has_started():
    def attempt():
        """On a busy machine it may have ended before it was read."""
        result = run("-m", "wall", "-f", "folded", "--", *busy_command(9, "nap"))
        return re.search(r"^Busy.Main;System.Threading.Thread.Sleep", result.stdout,
                         re.MULTILINE) and result

    assert "only native frames" not in wait_until(attempt).stderr


@pytest.mark.alone
@pytest.mark.parametrize("version, options", [(8, []), (9, ["--no-stop"]), (10, [])])
def test_shares(start, version, options):
    target = start(*busy_command(version, "split"))
    check_split("dotnet", target.pid, lambda: dict(
        zip(["Split.Sixty", "Split.Thirty", "Split.Ten"], target.ask())), *options)


def calls_in(stacks):
    """The pairs of a method and its caller. A caller may be None, for unknown."""
    return {pair for stack in stacks
            for names in [names_in("dotnet", stack)] for pair in zip(names, names[1:])}


@pytest.mark.alone
@pytest.mark.parametrize("version", DOTNET_VERSIONS)
def test_no_frame_is_lost_among_stubs_exceptions_and_collections(start, version):
    target = start(*busy_command(version, "mix"))
    stacks = []

    def has_seen_everything():
        report = record(target.pid, "-F", "1000")
        assert {thread["runtime_name"] for thread in report["threads"]
                if thread["name"].startswith("collects")} == {"collects the garbage of the others"}
        stacks.extend(stack for stack in report["stacks"]
                      if stack["tid"] == target.pid and stack["cpu_ns"])
        return (sum(stack["samples"] for stack in stacks) > 1000
                and {"[stub]", "Regex1_Scan", "Split.Leaf"}
                <= {name for stack in stacks for name in functions(stack)})

    wait_until(has_seen_everything)
    callers = {"Split.Leaf": "Split.Step", "Split.Step": "Split.Spin", "Split.Spin": "Mix.Throw",
               "Mix.Run": "Busy.Main",
               **{f"Mix.{name}": "Mix.Run" for name in ("Dispatch", "Allocate", "Sort", "Match")}}
    assert not [(name, caller) for name, caller in calls_in(stacks)
                if name in callers and caller not in (callers[name], None)]
    whole = sum(stack["samples"] for stack in stacks
                if stack["complete"] and "Busy.Main" in functions(stack))
    assert whole >= 0.99 * sum(stack["samples"] for stack in stacks)


@pytest.mark.alone
@pytest.mark.parametrize("version", DOTNET_VERSIONS)
def test_code_that_takes_the_place_of_other_code_never_lends_it_its_name(start, version):
    target = start(*busy_command(version, "churn"))
    kinds = set()

    def has_seen_everything():
        for name, caller in calls_in(record(target.pid, "-F", "1000")["stacks"]):
            if name and name.startswith("Churn.Mark"):
                assert not caller or re.fullmatch(rf"(Emitted|Churn.Plugin)\d+{name[-1]}", caller)
                kinds.add(caller and caller.rstrip("0123456789"))
        return kinds == {"Emitted", "Churn.Plugin", None}

    wait_until(has_seen_everything)
