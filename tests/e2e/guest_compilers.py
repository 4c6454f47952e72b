"""
Cross compilers for an aarch64 guest, where compiling would be slow.

There gcc, go and the others are tests/guest/compile, which sends us its arguments and the files
that they name. The source tree and a scratch directory have the same paths on both sides, so the
command runs as it is, and what it leaves in the scratch directory goes back.
"""

import marshal
import os
import shutil
import subprocess
from pathlib import Path

from harness import CACHE

TRIPLET = "aarch64-linux-gnu"


def compilers_for(root):
    """For each compiler's path in a guest with that root, the command that does its job here."""
    libraries = root / "usr/lib" / TRIPLET
    sysroot = [f"--sysroot={root}", f"-B{libraries}", f"-L{libraries}"]
    clang = [f"--target={TRIPLET}", "--gcc-toolchain=/usr", "-Qunused-arguments", *sysroot]
    go = ["env", "GOARCH=arm64", "CGO_ENABLED=1", f"CC={TRIPLET}-gcc"]
    commands = {
        "/programs/gcc": [f"{TRIPLET}-gcc", *sysroot],
        "/programs/g++": [f"{TRIPLET}-g++", *sysroot],
        "/programs/clang": ["clang", *clang],
        "/programs/clang++": ["clang++", *clang],
        "/programs/go": [*go, "go"],
    }
    for program in CACHE.glob("runtimes/go-*/bin/go"):
        commands[str(program)] = [*go, program]
    for java in root.glob("usr/lib/jvm/java-[0-9][0-9]-openjdk-arm64/bin/java"):
        commands[f"/{java.relative_to(root)}c"] = ["javac"]
    for specs in root.glob("usr/lib/*-musl/musl-gcc.specs"):
        moved = root.with_name(specs.name)
        if not moved.exists():
            moved.write_text(specs.read_text().replace("/usr/", f"{root}/usr/"))
        commands["/programs/musl-gcc"] = [f"{TRIPLET}-gcc", f"-specs={moved}"]
    return commands


def run_request(root, scratch, argv, environment, directories, files):
    for directory in map(Path, directories):
        if directory.is_relative_to(scratch):
            directory.mkdir(parents=True, exist_ok=True)
    for name, content in files.items():
        Path(name).write_bytes(content)
    settings = [f"{name}={value}" for name, value in environment.items()
                if name.startswith(("GO", "CGO_"))]
    commands = compilers_for(root)
    command = commands.get(argv[0]) or commands[f"/programs/{Path(argv[0]).name}"]
    if command[0] == "env":  # the guest's settings come after ours
        command = [*command[:-1], *settings, command[-1]]
    result = subprocess.run(["env", "-C", directories[0], *command, *argv[1:]], capture_output=True,
                            stdin=subprocess.DEVNULL)
    made = {str(path): (path.stat().st_mode, content) for path in scratch.rglob("*")
            if path.is_file() and (content := path.read_bytes()) != files.get(str(path))}
    shutil.rmtree(scratch, ignore_errors=True)
    # Paths that it prints, as for -print-file-name, are to be the guest's.
    return result.returncode, result.stdout.replace(os.fsencode(root), b""), result.stderr, made


def serve(connection, root, scratch):
    """Answer requests until the guest ends."""
    with connection, connection.makefile("rb") as requests:
        while size := int.from_bytes(requests.read(8), "little"):
            request = marshal.loads(requests.read(size))
            try:
                answer = marshal.dumps(run_request(root, scratch, *request))
            except (OSError, KeyError) as error:
                answer = marshal.dumps((1, b"", f"on the host: {error!r}\n".encode(), {}))
            connection.sendall(len(answer).to_bytes(8, "little") + answer)
