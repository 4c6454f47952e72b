"""The managed runtimes and allocators that tests run on: Debian's, and .ci/install-runtimes's."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import TARGETS, built, need

ROOT = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "attach-prof" / "runtimes"
DOTNET_VERSIONS = [8, 9, 10]
GO_VERSIONS = ["system", "1.26", "1.27"]
JAVA_VERSIONS = [8, 11, 17, 21, 25]
JEMALLOC_VERSIONS = ["5.2.1", "system", "5.3.1"]
NODE_VERSIONS = ["system", 18, 20, 22, 24]
PYTHON_VERSIONS = ["3.8", "3.9", "3.10", "system", "3.11", "3.12", "3.13", "3.13t", "3.14", "3.14t"]
DOTNET_SETTINGS = [
    "DOTNET_CLI_TELEMETRY_OPTOUT=1", "DOTNET_NOLOGO=1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=1",
    # A killed runtime would leave its debugger pipes and its diagnostic socket in /tmp.
    "DOTNET_EnableDiagnostics_IPC=0", "DOTNET_EnableDiagnostics_Debugger=0",
]


def installed(name):
    """The prefix of a runtime that .ci/install-runtimes provides. Skips without it."""
    if not (ROOT / name / ".installed").exists():
        pytest.skip(f"{name} is not installed: run .ci/install-runtimes")
    return ROOT / name


def compiled(source, compile_into):
    """The directory that compile_into(directory) fills, once for each content of the source."""
    def make(directory):
        directory.mkdir()
        compile_into(directory)

    return built(source.stem, source.read_bytes(), make)


def dotnet_root(version):
    return installed(f"dotnet-{version}") / "lib" / "dotnet"


def dotnet_command(source, version, *settings):
    """The command that runs the C# file tests/targets/SOURCE, with NAME=VALUE settings."""
    source = TARGETS / source
    host, sdk = dotnet_root(version) / "dotnet", dotnet_root(8)

    def compile_into(directory):
        references = sdk.glob("packs/Microsoft.NETCore.App.Ref/*/ref/net*/*.dll")
        subprocess.run(
            ["env", *DOTNET_SETTINGS, sdk / "dotnet", next(sdk.glob("sdk/*/Roslyn/*/csc.dll")),
             "-nologo", "-optimize", "-unsafe", f"-out:{directory / source.stem}.dll", source,
             *(f"-r:{reference}" for reference in references)], check=True)
        framework = {"name": "Microsoft.NETCore.App", "version": "8.0.0"}
        (directory / f"{source.stem}.runtimeconfig.json").write_text(
            json.dumps({"runtimeOptions": {"framework": framework, "rollForward": "Major"}}))

    return ["env", *DOTNET_SETTINGS, *settings, host,
            compiled(source, compile_into) / f"{source.stem}.dll"]


def java_home(version):
    """The distribution's JDK of this version, or else conda-forge's."""
    for compiler in sorted(Path("/usr/lib/jvm").glob(f"java-{version}-*/bin/javac")):
        return compiler.parents[1]
    prefix = installed(f"jdk-{version}")
    return prefix if version == 8 else prefix / "lib" / "jvm"


def java_tool(version, name, *options):
    """The command for jstack or javac, with options for its JVM. A JRE has them as modules."""
    tools = java_home(version) / "bin"
    if version == 8:
        return [tools / name, *(f"-J{option}" for option in options)]
    return [tools / "java", *options, "-m", {
        "javac": "jdk.compiler/com.sun.tools.javac.Main",
        "jstack": "jdk.jcmd/sun.tools.jstack.JStack"}[name]]


def java_command(source, version, *options):
    """The command that runs the Java file tests/targets/SOURCE, with options for the JVM."""
    source = TARGETS / source
    tools = java_home(version) / "bin"
    packages = [line.split()[1].rstrip(";") for line in source.read_text("utf-8").splitlines()
                if line.startswith("package ")]

    def compile_into(directory):
        # Whichever JDK comes first compiles for all of them.
        subprocess.run([tools / "javac", "-source", "8", "-target", "8", "-Xlint:-options",
                        "-encoding", "UTF-8", "-d", directory, source], check=True)

    return [tools / "java", *options, "-cp", compiled(source, compile_into),
            ".".join([*packages, source.stem])]


def node_program(version):
    """The node that is on the path, or this version from conda-forge."""
    if version != "system":
        return installed(f"node-{version}") / "bin" / "node"
    need("node")
    return Path(shutil.which("node"))


def python_program(version):
    """The distribution's Python, which is stripped, or this version from conda-forge."""
    if version == "system":
        return Path("/usr/bin/python3")
    return installed(f"python-{version}") / "bin" / "python3"


def jemalloc_library(version="system", name="libjemalloc.so.2"):
    """The path of a jemalloc library: the distribution's, or this version from conda-forge."""
    if version != "system":
        return installed(f"jemalloc-{version}") / "lib" / name
    need("gcc")
    path = Path(subprocess.check_output(["gcc", f"-print-file-name={name}"], text=True).strip())
    if not path.is_absolute():
        pytest.skip(f"{name} is not installed")
    return path.resolve()
