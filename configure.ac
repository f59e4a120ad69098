AC_INIT([tiletest], [0.1.0])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_MACRO_DIRS([m4])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])
AC_CANONICAL_HOST
AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
PKG_PROG_PKG_CONFIG

AC_OPENMP
PKG_CHECK_MODULES([SLEEF], [sleef])
PKG_CHECK_MODULES([XML], [libxml-2.0])
PKG_CHECK_MODULES([CHECK], [check])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([fmod], [m])
AM_CONDITIONAL([X86_64], [test "$host_cpu" = x86_64])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
