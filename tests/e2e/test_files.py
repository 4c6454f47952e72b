"""The file behind a mapping is found wherever it is, and no other file ever lends its names."""

import os
import shutil

import pytest

from binaries import (all_functions, build_id, in_container, module_named, output_of, plugin,
                      record_until)
from harness import (AS_NOBODY, TOOL, Recording, build, functions, need_root, record, wait_until)

NO_BUILD_ID = "-Wl,--build-id=none"
with_and_without_build_ids = pytest.mark.parametrize("flags", [[], [NO_BUILD_ID]])
SYS_OPENAT2 = 437


def host():
    return build("plugin_host.c", "-ldl")


def in_plugin(stack):
    names = functions(stack)
    return "run_first" in names[2:3] and "libc" not in stack["frames"][0]["module"]


def check_plugin(pid, found_in, name="lib.so", private="right_private", **options):
    """The process runs the plugin "right"; "wrong" has the same layout."""
    report = record_until(pid, in_plugin, **options)
    for stack in filter(in_plugin, report["stacks"]):
        assert functions(stack)[:4] == [private, "right_public", "run_first", "main"]
        assert stack["complete"]
    assert module_named(report, name)["found_in"] == found_in
    return report


def cpu_seconds(pid):
    with open(f"/proc/{pid}/schedstat") as file:
        return int(file.read().split()[0]) / 1e9


def let_run(pid, seconds):
    """Wait until the process has had that much more CPU time."""
    end = cpu_seconds(pid) + seconds
    wait_until(lambda: cpu_seconds(pid) >= end)


@pytest.mark.parametrize("name", ["lib.so", "a b  c.so", "bücher-日本.so", "line\nbreak.so"])
def test_a_library_is_found_by_its_path(start, tmp_path, name):
    library = shutil.copy(plugin("right"), tmp_path / name)
    report = check_plugin(start(host(), library).pid, "tool_namespace", name)
    assert module_named(report, name)["build_id"] == build_id(library)


@with_and_without_build_ids
@pytest.mark.parametrize("decoy", ["none", "library", "fifo"])
def test_a_container_s_file_wins_over_the_host_s_at_its_path(start, tmp_path, flags, decoy):
    need_root()
    library = tmp_path / "lib.so"
    if decoy == "library":
        shutil.copy(plugin("wrong", *flags), library)
    elif decoy == "fifo":
        os.mkfifo(library)
    setup = f"mount -t tmpfs none {tmp_path}; cp {plugin('right', *flags)} {library}"
    check_plugin(start(*in_container(setup, host(), library)).child(), "target_root")


@with_and_without_build_ids
@pytest.mark.parametrize("has_openat2", [True, False])
def test_an_overlay_root(start, tmp_path, flags, has_openat2):
    need_root()
    setup = f"""
        mount -t tmpfs none {tmp_path}; cd {tmp_path}; mkdir -p image/app image/usr upper work root
        cp {host()} image/app/host; cp {plugin('right', *flags)} image/app/lib.so
        ln -s usr/lib image/lib; ln -s usr/lib64 image/lib64; mkdir image/old
        mount -t overlay -o lowerdir=image,upperdir=upper,workdir=work none root
        mount --bind /usr root/usr; cd root; pivot_root . old"""
    target = start(*in_container(setup, "/app/host", "/app/lib.so"))
    tool = (TOOL,) if has_openat2 else (build("without.c"), SYS_OPENAT2, TOOL)
    report = check_plugin(target.child(), "target_root", tool=tool)
    assert module_named(report, "host")["path"] == "/app/host"


@pytest.mark.parametrize("mount, found_in", [("true", "tool_namespace"),
                                             ("mount -t tmpfs none {}", "target_root")])
def test_a_chroot(start, tmp_path, mount, found_in):
    need_root()
    setup = f"""
        {mount.format(tmp_path)}; cd {tmp_path}; mkdir usr; mount --bind /usr usr
        ln -s usr/lib lib; ln -s usr/lib64 lib64; cp {host()} host; cp {plugin('right')} lib.so"""
    target = start(*in_container(setup, "chroot", tmp_path, "/host", "/lib.so"))
    check_plugin(target.child(), found_in)


@pytest.mark.alone
def test_names_outlive_a_container_that_ends_mid_recording(start, tmp_path):
    need_root()
    setup = f"mount -t tmpfs none {tmp_path}; cp {plugin('right')} {tmp_path}/lib.so"
    target = start(*in_container(setup, host(), tmp_path / "lib.so"))
    with Recording("-p", target.child()) as recording:
        let_run(target.child(), 0.2)
        target.send()
        report = recording.wait()
    assert report["ended_by"] == "target_exit"
    assert {"right_private", "right_public"} <= all_functions(report)


def deploy(directory, flags, replace):
    """Delete the host and its plugin, or put other builds in their places."""
    for name, other in ("host", build("shapes.c")), ("lib.so", plugin("wrong", *flags)):
        (directory / name).unlink()
        if replace:
            shutil.copy(other, directory / name)


@with_and_without_build_ids
@pytest.mark.parametrize("replace", [False, True])
def test_root_reads_a_deleted_or_replaced_file(start, tmp_path, flags, replace):
    need_root()
    target = start(shutil.copy(host(), tmp_path / "host"),
                   shutil.copy(plugin("right", *flags), tmp_path / "lib.so"))
    deploy(tmp_path, flags, replace)
    assert module_named(check_plugin(target.pid, "map_files"), "host")["found_in"] == "map_files"


@pytest.mark.parametrize("flags", [[], [NO_BUILD_ID], ["-fuse-ld=lld", "-Wl,--hash-style=sysv"]])
def test_its_own_user_reads_a_replaced_library_from_memory(start, public_dir, nobody_tool, flags):
    target = start(*AS_NOBODY, shutil.copy(host(), public_dir / "host"),
                   shutil.copy(plugin("right", *flags), public_dir / "lib.so"))
    deploy(public_dir, flags, replace=True)
    report = check_plugin(target.pid, "memory", private=None, tool=nobody_tool)
    assert module_named(report, "host")["found_in"] == "map_files"
    assert any("lib.so could not be opened" in line and "root" in line
               for line in report["warnings"])


def test_a_library_in_a_memfd(start, public_dir, nobody_tool):
    library = shutil.copy(plugin("right"), public_dir)
    target = start(*AS_NOBODY, shutil.copy(host(), public_dir), f"memfd:{library}")
    for tool in (TOOL,), nobody_tool:
        check_plugin(target.pid, "map_files", "memfd:plugin", tool=tool)


def test_a_program_in_a_memfd(start):
    fd = os.memfd_create("program")
    os.write(fd, host().read_bytes())
    target = start(f"/proc/self/fd/{fd}", plugin("right"), pass_fds=[fd])
    os.close(fd)
    check_plugin(target.pid, "map_files", "memfd:program")


def test_a_stripped_function_does_not_borrow_its_neighbour_s_name(start, tmp_path):
    library = tmp_path / "lib.so"
    output_of("strip", "-o", library, plugin("right"))
    report = check_plugin(start(host(), library).pid, "tool_namespace", private=None)
    (warning,) = [line for line in report["warnings"] if "lib.so" in line]
    assert build_id(library)[:8] in warning and "--debug-dir" in warning


@pytest.mark.alone
def test_a_library_that_is_loaded_during_the_recording(start):
    target = start(host())
    with Recording("-p", target.pid) as recording:
        target.send(plugin("right"))
        target.expect("ready")
        let_run(target.pid, 0.3)
        assert {"right_private", "right_public"} <= all_functions(recording.stop())


@pytest.mark.alone
@with_and_without_build_ids
@pytest.mark.parametrize("turns, seconds", [(4, 0.25), (60, 0.004)])
def test_a_library_that_takes_another_s_place_never_gets_its_names(start, flags, turns, seconds):
    libraries = [plugin("first", *flags), plugin("other", *flags)]
    target = start(host(), libraries[0])
    with Recording("-p", target.pid, "-F", 500) as recording:
        for turn in range(1, turns + 1):
            let_run(target.pid, 0.25 if turn <= 2 else seconds)
            target.send(libraries[turn % 2])
            assert target.expect("ready") == target.greeting, "it went to another address"
        report = recording.stop()
    pairs = {(names[0], names[2]) for names in map(functions, report["stacks"])
             if names and (names[0] or "").endswith("_private")}
    right = {("first_private", "run_first"), ("other_private", "run_second")}
    assert ("first_private", "run_first") in pairs and pairs <= right


@pytest.mark.alone
def test_a_file_that_is_overwritten_in_place_lends_no_names(start, tmp_path):
    library = shutil.copy(plugin("right", "-g"), tmp_path / "lib.so")
    target = start(host(), library)
    with Recording("-p", target.pid) as recording:
        let_run(target.pid, 0.1)
        target.send(plugin("other"))
        target.expect("ready")
        shutil.copy(plugin("wrong", "-g"), library)
        let_run(target.pid, 0.1)
        names = all_functions(recording.stop())
    assert "run_first" in names and not [name for name in names if name.startswith("wrong")]


def test_a_binary_that_is_mapped_as_data_is_no_module(start):
    script = ("import mmap, sys; file = open(sys.argv[1]); data = mmap.mmap(file.fileno(), 0, "
              "prot=mmap.PROT_READ); print('ready', flush=True); input()")
    target = start("/usr/bin/python3", "-c", script, plugin("right"))
    paths = [module["path"] for module in record(target.pid, duration="0.05s")["modules"]]
    assert str(plugin("right")) not in paths and any("libc" in path for path in paths)
