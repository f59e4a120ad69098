AC_INIT([tiletest], [0.2.0])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

# TT_MISSING(WHAT, DEBIAN, FEDORA, HOMEBREW)
m4_define([TT_MISSING], [AC_MSG_ERROR([$1 is missing. Install one of these, or run ./bootstrap:
  Debian, Ubuntu: $2
  Fedora:         $3
  Homebrew:       $4])])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing: install pkg-config or pkgconf])])
AC_PATH_TOOL([PKG_CONFIG], [pkg-config])
AS_IF([test -z "$PKG_CONFIG"], [TT_MISSING([pkg-config], [pkg-config], [pkgconf], [pkgconf])])
PKG_PROG_PKG_CONFIG

# Apple's clang refuses -fopenmp, but its front end takes it, and Homebrew has the runtime.
AC_OPENMP
AS_IF([test "$ac_cv_prog_c_openmp" = unsupported], [
  OPENMP_CPPFLAGS="-Xpreprocessor -fopenmp"
  LIBS="-lomp $LIBS"
  AS_IF([libomp=$(brew --prefix libomp 2>/dev/null)], [
    OPENMP_CPPFLAGS="$OPENMP_CPPFLAGS -I$libomp/include"
    LIBS="-L$libomp/lib $LIBS"])])
AC_SUBST([OPENMP_CPPFLAGS])
AC_MSG_CHECKING([whether an OpenMP program links])
plain_CFLAGS=$CFLAGS
CFLAGS="$CFLAGS $OPENMP_CFLAGS $OPENMP_CPPFLAGS"
AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <omp.h>]], [[return omp_get_max_threads() < _OPENMP;]])],
  [AC_MSG_RESULT([yes])],
  [AC_MSG_RESULT([no])
   TT_MISSING([OpenMP], [gcc, or libomp-dev for clang], [gcc, or libomp-devel for clang], [libomp])])
CFLAGS=$plain_CFLAGS

PKG_CHECK_MODULES([SLEEF], [sleef], [], [TT_MISSING([SLEEF], [libsleef-dev], [sleef-devel], [sleef])])
PKG_CHECK_MODULES([JSON], [json-c >= 0.15], [],
  [TT_MISSING([json-c], [libjson-c-dev], [json-c-devel], [json-c])])
PKG_CHECK_MODULES([XML], [libxml-2.0], [],
  [TT_MISSING([libxml2], [libxml2-dev], [libxml2-devel], [libxml2])])

AC_ARG_ENABLE([tests],
  [AS_HELP_STRING([--enable-tests], [stop if a library that `make check' needs is missing])])
PKG_CHECK_MODULES([CHECK], [check], [], [have_test_libraries=no
  AS_IF([test "$enable_tests" = yes], [TT_MISSING([Check], [check], [check-devel], [check])])])
PKG_CHECK_MODULES([MPFR], [mpfr], [], [have_test_libraries=no
  AS_IF([test "$enable_tests" = yes], [TT_MISSING([MPFR], [libmpfr-dev], [mpfr-devel], [mpfr])])])
AM_CONDITIONAL([HAVE_TEST_LIBRARIES], [test "$have_test_libraries" != no])
AC_ARG_VAR([PYTHON], [a Python with the packages in tests/requirements.txt, for `make check'])
dnl bootstrap keeps its Python packages in the build folder.
AS_IF([test -x venv/bin/python], [: "${PYTHON:=$PWD/venv/bin/python}"], [: "${PYTHON:=python3}"])

AC_ARG_ENABLE([werror], [AS_HELP_STRING([--enable-werror], [treat warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

# clang warns of each `omp simd` loop that stays scalar, as all do under a sanitizer. gcc has to be
# told to vectorise and unroll at -O2.
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([], [[return __clang__;]])], [QUIET_CFLAGS=-Wno-pass-failed],
  [LOOP_CFLAGS="-ftree-vectorize -fvect-cost-model=dynamic -funroll-loops --param=max-unroll-times=4"])
AC_SUBST([QUIET_CFLAGS])
AC_SUBST([LOOP_CFLAGS])

# Position-independent code may otherwise not inline a function that other files can call.
AC_COMPILE_IFELSE([AC_LANG_PROGRAM([], [[return __ELF__;]])], [PIC_CFLAGS=-fno-semantic-interposition])
AC_SUBST([PIC_CFLAGS])

AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([fmod], [m])
AM_CONDITIONAL([LINUX], [test "${host_os#linux}" != "$host_os"])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
