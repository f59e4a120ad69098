ACLOCAL_AMFLAGS = -I m4

# Contraction would make results depend on the compiler. Nothing reads errno or the exception flags
# after arithmetic, and saying so lets loops use vectors. A tile's bytes are read as many types.
AM_CFLAGS = -std=c11 -Wall -Wextra $(WERROR) $(QUIET_CFLAGS) -ffp-contract=off \
	-fno-math-errno -fno-trapping-math -fno-strict-aliasing $(OPENMP_CFLAGS) \
	$(PIC_CFLAGS)
AM_CPPFLAGS = -I$(srcdir) -D_GNU_SOURCE -D_DARWIN_C_SOURCE $(SLEEF_CFLAGS) $(XML_CFLAGS) \
	$(JSON_CFLAGS) $(OPENMP_CPPFLAGS) $(CHECK_CFLAGS) $(MPFR_CFLAGS)

# Everything but main(). The command and the tests link it statically.
noinst_LTLIBRARIES = libcore.la
libcore_la_SOURCES =
libcore_la_LIBADD = $(SLEEF_LIBS) $(JSON_LIBS)

bin_PROGRAMS =
lib_LTLIBRARIES =
check_PROGRAMS =
check_LTLIBRARIES =
EXTRA_PROGRAMS =
TESTS =
CLEANFILES =
EXTRA_DIST =

# A Check suite is one file that defines test_suite(), linked with these.
check_LTLIBRARIES += tests/unit/libsuite.la
tests_unit_libsuite_la_SOURCES = tests/unit/suite.c tests/unit/suite.h
SUITE_LIBS = tests/unit/libsuite.la libcore.la $(CHECK_LIBS)

include ir/sources.am
include ir/import/sources.am
include interp/sources.am
include gpu/sources.am
include harness/case/sources.am
include harness/judge/sources.am
include harness/ideal/sources.am
include harness/gate/sources.am
include harness/debug/sources.am
include harness/hunt/sources.am
include harness/command/sources.am
include harness/selftest/sources.am
include tests/arithmetic/sources.am
include tests/sources.am
