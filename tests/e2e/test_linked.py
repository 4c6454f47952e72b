"""Names and lines of code that compilers have split up or renamed, or that linkers have dropped."""

import pytest

from binaries import build_rust, check_lines, heaviest, line_of, physical, spinning
from harness import build, need

LINKERS = ["bfd", "gold", "lld"]
TOOLCHAINS = ["gcc -gdwarf-4", "gcc -gdwarf-5", "clang -gdwarf-4", "clang -gdwarf-5"]


def compile_object(source, toolchain, *flags):
    compiler, *own = toolchain.split()
    return build(source, "-c", *own, *flags, compiler=compiler)


def link(linker, *inputs):
    need(f"ld.{linker}")
    return build(*inputs, f"-fuse-ld={linker}")


@pytest.mark.parametrize("linker", LINKERS)
@pytest.mark.parametrize("toolchain", TOOLCHAINS)
def test_discarded_functions_lend_no_lines_to_live_ones(start, toolchain, linker):
    """The first unit is discarded whole, and the second in part."""
    program = link(linker, compile_object("discarded.c", toolchain, "-Dmain=unused"),
                   compile_object("discarded.c", toolchain), "-Wl,--gc-sections")
    check_lines(spinning(start(program).pid), "discarded.c")


def test_discarded_functions_at_the_highest_address(start):
    program = link("lld", compile_object("discarded.c", "clang -gdwarf-5"), "-Wl,--gc-sections",
                   "-Wl,-z,dead-reloc-in-nonalloc=.debug_*=0xffffffffffffffff")
    check_lines(spinning(start(program).pid), "discarded.c")


def twins(toolchain, linker, *flags):
    return link(linker, compile_object("twins.cc", toolchain, "-ffunction-sections", "-DFIRST"),
                compile_object("twins.cc", toolchain, "-ffunction-sections"), *flags)


@pytest.mark.parametrize("linker", LINKERS)
def test_an_inline_function_has_the_lines_of_the_copy_that_was_kept(start, linker):
    frame = heaviest(spinning(start(twins("g++ -g", linker)).pid))["frames"][0]
    assert (frame["function"], frame["line"]) == ("shared()", line_of("twins.cc", "kept"))


@pytest.mark.parametrize("linker", ["gold", "lld"])
@pytest.mark.parametrize("toolchain", ["g++ -g", "clang++ -g"])
def test_folded_functions_have_the_name_and_line_of_one_of_them(start, toolchain, linker):
    program = twins(toolchain, linker, "-Wl,--icf=all")
    frame = heaviest(spinning(start(program, "last").pid))["frames"][0]
    assert (frame["function"], frame["line"]) in [
        (f"{name}()", line_of("twins.cc", name)) for name in ("firstborn", "second", "last")]


@pytest.mark.machine("x86_64")
def test_a_section_for_each_basic_block(start):
    program = build("discarded.c", "-g", "-fbasic-block-sections=all", "-DIN_ORDINARY_SECTIONS",
                    compiler="clang")
    check_lines(spinning(start(program).pid), "discarded.c")


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_a_coroutine_and_a_long_name(start, compiler):
    program = build("coroutine.cc", "-std=c++20", "-g", compiler=compiler)
    numbers = ", ".join(map(str, range(800)))
    stack = heaviest(spinning(start(program).pid))
    assert [frame["function"] for frame in physical(stack)][:3] == [
        f"spin<{numbers}>(std::integer_sequence<int, {numbers}>)", "Shop::serve(int)", "main"]


@pytest.mark.parametrize("mangling", [[], ["-Csymbol-mangling-version=v0"]])
def test_rust_names_beyond_ascii(start, mangling):
    stack = heaviest(spinning(start(build_rust("umlauts.rs", *mangling)).pid))
    assert physical(stack)[0]["function"] == "<umlauts::箱 as umlauts::Maß>::größe"
