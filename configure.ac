AC_PREREQ([2.69])
AC_INIT([attach-prof], [0.1.0])
AC_CONFIG_SRCDIR([src/util/error.h])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_CANONICAL_HOST
AS_CASE([$host], [x86_64-*linux* | aarch64-*linux*], [],
        [AC_MSG_ERROR([attach-prof runs on x86-64 and aarch64 Linux only, not on $host])])
AM_CONDITIONAL([ARCH_X86_64], [test "$host_cpu" = x86_64])
AM_CONDITIONAL([ARCH_AARCH64], [test "$host_cpu" = aarch64])

AC_PROG_CC
AM_PROG_AR
AC_PROG_RANLIB

dnl REQUIRE_LIBRARY(header, library, function, Debian package, Fedora package)
AC_DEFUN([REQUIRE_LIBRARY], [
    found=yes
    AC_CHECK_HEADER([$1], [], [found=no])
    AC_CHECK_LIB([$2], [$3], [], [found=no])
    AS_IF([test $found = no],
          [AC_MSG_ERROR([lib$2 is missing: install $4 (Debian, Ubuntu) or $5 (Fedora, RHEL)])])
])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_SEARCH_LIBS([timer_create], [rt])
AC_SEARCH_LIBS([log], [m])
REQUIRE_LIBRARY([zlib.h], [z], [deflate], [zlib1g-dev], [zlib-devel])
REQUIRE_LIBRARY([lzma.h], [lzma], [lzma_code], [liblzma-dev], [xz-devel])
REQUIRE_LIBRARY([zstd.h], [zstd], [ZSTD_decompressStream], [libzstd-dev], [libzstd-devel])
REQUIRE_LIBRARY([jansson.h], [jansson], [json_dumpf], [libjansson-dev], [jansson-devel])
REQUIRE_LIBRARY([gelf.h], [elf], [elf_begin], [libelf-dev], [elfutils-libelf-devel])
REQUIRE_LIBRARY([elfutils/libdw.h], [dw], [dwarf_cfi_addrframe], [libdw-dev], [elfutils-devel])

dnl Debian keeps the header in a folder of its own; Fedora does not.
AC_CHECK_HEADERS([libiberty/demangle.h demangle.h], [demangle_header=$ac_header; break])
REQUIRE_LIBRARY([${demangle_header:-demangle.h}], [iberty], [cplus_demangle],
                [libiberty-dev], [binutils-devel])

AC_ARG_WITH([ncurses], [AS_HELP_STRING([--without-ncurses], [make top print plain tables only])])
have_ncurses=no
AS_IF([test "$with_ncurses" != no], [
    AC_CHECK_HEADER([curses.h], [
        AC_SEARCH_LIBS([cbreak], [tinfo ncursesw])
        AC_SEARCH_LIBS([initscr], [ncursesw], [have_ncurses=yes])])
    AS_IF([test $have_ncurses = yes],
          [AC_DEFINE([HAVE_NCURSES], [1], [Define if top can draw with ncursesw.])],
          [AC_MSG_WARN([ncursesw is missing, so top will print plain tables: install libncurses-dev (Debian, Ubuntu) or ncurses-devel (Fedora, RHEL)])])
])
AM_CONDITIONAL([HAVE_NCURSES], [test $have_ncurses = yes])

dnl What only "make check" needs.
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no
    AC_MSG_WARN([make check needs Check: install check (Debian, Ubuntu) or check-devel (Fedora, RHEL)])])
AC_ARG_VAR([PYTHON], [Python 3 with pytest, for the tests])
AC_CACHE_CHECK([for a Python with pytest], [ac_cv_path_PYTHON], [
    AC_PATH_PROGS_FEATURE_CHECK([PYTHON], [python3],
        [$ac_path_PYTHON -c 'import pytest' 2>/dev/null &&
         ac_cv_path_PYTHON=$ac_path_PYTHON ac_path_PYTHON_found=:],
        [ac_cv_path_PYTHON=python3
         AC_MSG_WARN([make check needs pytest: install python3-pytest])],
        [/usr/bin$PATH_SEPARATOR$PATH])])
AC_SUBST([PYTHON], [$ac_cv_path_PYTHON])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [make compiler warnings errors])])
AS_IF([test "$enable_werror" = yes], [AC_SUBST([WERROR_CFLAGS], [-Werror])])

AC_ARG_ENABLE([sanitizers], [AS_HELP_STRING([--enable-sanitizers],
    [build the tool and unit tests with AddressSanitizer and UndefinedBehaviorSanitizer])])
AS_IF([test "$enable_sanitizers" = yes],
      [AC_SUBST([SANITIZE_CFLAGS], ['-fsanitize=address,undefined -fno-sanitize-recover=all'])])
AM_CONDITIONAL([SANITIZERS], [test "$enable_sanitizers" = yes])

dnl What libdw itself needs in "make static".
AC_SUBST([STATIC_LIBS], [$($PKG_CONFIG --static --libs libdw 2>/dev/null)])

AC_ARG_WITH([zsh-completion-dir],
    [AS_HELP_STRING([--with-zsh-completion-dir=DIR], [default DATADIR/zsh/site-functions])],
    [], [with_zsh_completion_dir='${datadir}/zsh/site-functions'])
AC_SUBST([zshcompletiondir], [$with_zsh_completion_dir])
AC_SUBST([bashcompletiondir], ['${datadir}/bash-completion/completions'])

# On Skylake and its heirs, a jump that crosses a 32-byte boundary is not cached once decoded.
# Whether the linker puts one in the walk's loop makes a difference of a fifth.
JUMP_CFLAGS=-Wa,-mbranches-within-32B-boundaries
saved_CFLAGS=$CFLAGS
CFLAGS="$CFLAGS $JUMP_CFLAGS"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([])], [], [JUMP_CFLAGS=])
CFLAGS=$saved_CFLAGS
AC_SUBST([JUMP_CFLAGS])

dnl PRELOAD_LINK_OPTION(variable, option, otherwise): add to the variable if the linker takes it.
AC_DEFUN([PRELOAD_LINK_OPTION], [
    saved_LDFLAGS=$LDFLAGS
    LDFLAGS="-shared -Wl,--fatal-warnings $2"
    AC_LINK_IFELSE([AC_LANG_SOURCE([int unused;])], [$1="$$1 $2"], [$1="$$1 $3"])
    LDFLAGS=$saved_LDFLAGS
    AC_SUBST([$1])
])
dnl The preload library must load on glibc 2.28, whichever built it. That has dlsym() and threads in
dnl libraries of their own, and refuses packed relocations and marked PLTs, a default of some linkers.
PRELOAD_LINK_OPTION([PRELOAD_LIBS],
    [-Wl,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--as-needed], [-ldl -pthread])
PRELOAD_LINK_OPTION([PRELOAD_LDFLAGS], [-Wl,-z,nopack-relative-relocs])
PRELOAD_LINK_OPTION([PRELOAD_LDFLAGS], [-Wl,-z,nomark-plt])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
