// libtiletest: run tile kernels on a bit-exact interpreter, and judge other executions against it.
//
// Every type is opaque, and options and results go by name, so a program that is built against this
// header works with every later version. docs/examples/halve.c is a whole example.
//
// A function that makes a handle returns NULL if it fails. It then sets `*failure`, unless
// `failure` is NULL, to a report that says why. Every `_free` function takes NULL. Strings that go
// in are copied, and strings that come out last as long as their handle.
//
// Sessions, modules, cases and reports may be shared between threads; a launch serves one at a
// time. The library never prints, exits or handles a signal.
#ifndef TILETEST_H
#define TILETEST_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

const char *tiletest_version(void); // such as "0.1.0"

// The compute capability of a GPU that --arch names, as 90 for "h100", or 0 for any other name.
int tiletest_arch_capability(const char *arch);

// ---- Reports: what came of a run, or why something failed ----

// A report refers to nothing else, so it may outlive its launch and module. The functions below
// take NULL as a report that memory ran out.
typedef struct TiletestReport TiletestReport;

// The command's exit statuses.
typedef enum {
    TILETEST_PASSED = 0,
    TILETEST_FAILED = 1,    // a divergence, a failed expectation, a finding, or a failed back end
    TILETEST_BAD_INPUT = 2, // includes passing a limit, and running out of memory
    TILETEST_INTERNAL_ERROR = 3,
    TILETEST_NOT_COMPARED = 77, // a named back end is missing, or too little was checked
    TILETEST_INTERRUPTED = 130,
} TiletestStatus;

TiletestStatus tiletest_report_status(const TiletestReport *report);

typedef enum {
    TILETEST_OUTPUT = 0, // what the command would write to stdout; its first line names the launch
    TILETEST_ERROR = 1,  // what it would write to stderr: why the work could not be done
    TILETEST_PRINTS = 2, // what the kernel printed on the interpreter
    // These are made when they are first asked for, and are empty if memory runs out.
    TILETEST_JSON = 3,         // all that is known, as --json writes it
    TILETEST_HTML = 4,         // a whole page, as --html writes it
    TILETEST_HTML_RESULTS = 5, // the end of that; appended to another page, it adds this launch
} TiletestText;

// Never NULL. The text ends in a NUL and may hold others; `length` may be NULL.
const char *tiletest_report_text(const TiletestReport *report, TiletestText text, size_t *length);

// A report also holds lists of records, whose fields are strings. Numbers are written in decimal,
// bits in hex, blocks as X,Y,Z, and indices are row-major. Later versions may add fields.
//
// A site is the fields "file", "line", "column" and "function", in the kernel's source or else in
// the IR, and the "op" with its "ir-line". A mismatch is the "count" of elements, the index of the
// "first" and the "worst", and the latter's "type", "want", "got", "want-bits", "got-bits" and
// distance in "ulp".
typedef enum {
    // One record: "path", "entry", which "number" of several launches it is, and the interpreter's
    // "seconds". It may have a "summary" of why it did not pass, a "hash", and the command to
    // "repeat" it.
    TILETEST_LAUNCH = 0,
    // "kind", "severity", "message", "hint", "kernel", a site, "block", "lane", "buffer", and the
    // "count" of times. "other-message", "other-file" and "other-line" say where it arose, and
    // "fingerprint" identifies it in a baseline. "text" is the whole as the command shows it, and
    // "details" is its body. "annotation" is empty, or under GitHub Actions a line to print.
    TILETEST_FINDINGS = 1,
    // "backend", "executor", "profile", "verdict", a "summary" and its "details". "freedoms" lists,
    // with commas, those that explain what was accepted. "cause" is `subnormals`, `atomics` or
    // `subnormals and atomics` if their options would remove the divergence.
    TILETEST_VERDICTS = 2,
    // One for each buffer that diverged: "backend", "buffer", its first "argument", a mismatch, the
    // "low" and "high" that were allowed, and the site and "block" of the store.
    TILETEST_DIVERGENCES = 3,
    // One for each `expect` line of a buffer: "buffer", "line", "met" (1 or 0) and a mismatch.
    TILETEST_EXPECTATIONS = 4,
    // Why a verdict is `inconclusive`: "backend", a "reason" from docs/json.md, "buffer", the
    // "count" of elements, and the site to blame if one is known.
    TILETEST_UNCHECKED = 5,
} TiletestList;

size_t tiletest_report_count(const TiletestReport *report, TiletestList list);
// Returns NULL if there is no such record or field.
const char *tiletest_report_field(const TiletestReport *report, TiletestList list, size_t index,
                                  const char *name);
void tiletest_report_free(TiletestReport *report);

// ---- Sessions: options, and the back ends that have been found ----

typedef struct TiletestSession TiletestSession;

// `options` are words as the command takes them, such as {"--diff", "--arch", "h100"}. They
// override TILETEST_OPTIONS. Those that only make sense to the command, such as --junit, are
// refused.
TiletestSession *tiletest_session_new(const char *const *options, size_t count,
                                      TiletestReport **failure);
// The value of an option, such as "arch", as it was last written, or NULL if it is not set. A flag
// that is on gives "", and "diff" is on whenever back ends run.
const char *tiletest_session_option(const TiletestSession *session, const char *name);
// Back ends run in a child process, which is the tiletest executable. By default that is the one
// beside the library or installed with it, or else the first on PATH. Call this before any run.
void tiletest_session_set_worker(TiletestSession *session, const char *path);
// Makes the session's runs, present and future, end soon as TILETEST_INTERRUPTED. It is safe in a
// signal handler.
void tiletest_session_interrupt(TiletestSession *session);
// How many blocks a judgement that is under way has run again, or 0. Another thread may ask, to
// show that a long one is getting on.
uint64_t tiletest_session_progress(const TiletestSession *session);
void tiletest_session_free(TiletestSession *session);

// ---- Gates: findings of the caller's own, baselines and coverage ----

// Whether the options ask for a kind of finding, such as "race", to be looked for.
int tiletest_session_looks_for(const TiletestSession *session, const char *kind);
// Reports a finding that only the caller can see, at a line of a source file. The options, that
// line's comment and the baseline give it its severity; the report has no finding if it is ignored,
// and fails if it is an error. `argument` and `hint` may be NULL.
TiletestReport *tiletest_session_raise(TiletestSession *session, const char *kind,
                                       const char *kernel, const char *argument, const char *file,
                                       uint32_t line, const char *message, const char *hint);
// Under --coverage and --write-baseline, a session keeps totals of its runs. This writes the file
// of one of those options, such as "coverage", or of both if `option` is NULL. The report's output
// sums them up. `more` is NULL, or the totals of other sessions, one after another.
TiletestReport *tiletest_session_write_totals(TiletestSession *session, const char *option,
                                              const char *more);
// Moves the totals into a report's output, as lines that each have a count, a space and a key. The
// counts of equal keys add up.
TiletestReport *tiletest_session_take_totals(TiletestSession *session);

// ---- Modules: verified Tile IR ----

typedef struct TiletestModule TiletestModule;

// Both take Tile IR as text or bytecode, TTIR, or Enceladus's IR. `name` stands for the file in
// messages.
TiletestModule *tiletest_module_load(const char *name, const void *data, size_t size,
                                     TiletestReport **failure);
TiletestModule *tiletest_module_load_file(const char *path, TiletestReport **failure);
// The name of an entry, without its `@`, or NULL past the last.
const char *tiletest_module_entry(const TiletestModule *module, size_t index);
void tiletest_module_free(TiletestModule *module);

// ---- Launches: an entry, a grid, and arguments in the caller's memory ----

typedef struct TiletestLaunch TiletestLaunch;

// `entry` may be NULL if the module has only one. The module must outlive the launch.
TiletestLaunch *tiletest_launch_new(const TiletestModule *module, const char *entry, uint32_t x,
                                    uint32_t y, uint32_t z, TiletestReport **failure);
// The type of a parameter, such as "i32" or "ptr<f16>", or NULL past the last.
const char *tiletest_launch_parameter(const TiletestLaunch *launch, size_t index);
void tiletest_launch_free(TiletestLaunch *launch);

// The next functions describe the arguments. The first mistake in them is kept, and whatever then
// uses the launch reports it as TILETEST_BAD_INPUT.

// Lends the launch a row-major array, and returns its index, from 0. `type` is an element type as
// Tile IR spells it; 4-bit elements are packed, the even one in the low nibble. `name` is made of
// letters, digits and `_`. Buffers may not overlap, so views of one allocation are one buffer.
// The kernel sees its address only modulo 16.
size_t tiletest_launch_add_buffer(TiletestLaunch *launch, const char *name, const char *type,
                                  size_t rank, const int64_t *shape, void *data);
// Gives a buffer other memory, so that a launch can be run again without being described again. Its
// address modulo 16 must stay the same.
void tiletest_launch_move_buffer(TiletestLaunch *launch, size_t buffer, void *data);
// The same for an array that has no memory. Its launch runs only under --addresses-only.
size_t tiletest_launch_add_dataless_buffer(TiletestLaunch *launch, const char *name,
                                           const char *type, size_t rank, const int64_t *shape);
// Lends a mark for each byte of a buffer, which is 0 if nothing has written that byte; NULL takes
// them back. A run sets the marks of what it writes, and under --strict it is `uninitialised` to
// use what has none. Under --addresses-only, 0 marks a byte of an integer whose value is not known.
void tiletest_launch_set_written(TiletestLaunch *launch, size_t buffer, uint8_t *marks);
// After that, says that the unwritten bytes hold `fill`. Where one no longer does, something that
// knew nothing of the marks has written its eight bytes.
void tiletest_launch_set_fill(TiletestLaunch *launch, size_t buffer, uint8_t fill);
// Sets a parameter to a number's bits. Those above its width are ignored.
void tiletest_launch_set_scalar(TiletestLaunch *launch, size_t parameter, uint64_t bits);
// Names a parameter in a saved case. Otherwise it is named after its buffer, or the IR.
void tiletest_launch_set_name(TiletestLaunch *launch, size_t parameter, const char *name);
// Points a parameter `offset` bytes into a buffer, or with TILETEST_NO_BUFFER makes it null.
void tiletest_launch_set_pointer(TiletestLaunch *launch, size_t parameter, size_t buffer,
                                 int64_t offset);
// Says which array a pointer parameter points at the first element of, so that findings name it
// even if it is one of several views of a buffer. `position` is its place among the arguments in
// the kernel's own language, or -1. Strides count elements. If it is `confined`, a write through
// the parameter to any other place in the buffer is out of bounds.
void tiletest_launch_set_array(TiletestLaunch *launch, size_t parameter, const char *name,
                               size_t position, size_t rank, const int64_t *shape,
                               const int64_t *strides, int confined);
// Says that the eight bytes at `position` in `holder` point `offset` bytes into `buffer`. They hold
// an address of the interpreter's while the launch runs. Afterwards they are as they were, or, if
// the kernel stored another pointer there, the caller's address for that one.
void tiletest_launch_link(TiletestLaunch *launch, size_t holder, size_t position, size_t buffer,
                          int64_t offset);
#define TILETEST_NO_BUFFER ((size_t)-1)

// Gives the launch a hand-written kernel with blocks of x by y by z threads. With --diff, that is
// what runs, on its GPU or else on the emulation. `name` stands for its file, and ends in .metal or
// .cu. `kernel` is as for --kernel, or NULL. A mistake is kept, as one in the arguments is.
void tiletest_launch_set_source(TiletestLaunch *launch, const char *name, const char *text,
                                const char *kernel, uint32_t x, uint32_t y, uint32_t z);

// Whether the kernel may read a buffer and cannot write it, judged from its text and arguments. A
// launch with a mistake gives 0.
int tiletest_launch_only_reads(TiletestLaunch *launch, size_t buffer);

// Interprets the launch in place. With --diff, --against or --with, it then judges those, which
// start from a copy of the inputs.
TiletestReport *tiletest_launch_run(TiletestLaunch *launch, TiletestSession *session);
// The same on the caller's thread alone, if it takes less than `seconds`. Otherwise, and for a
// launch that is large, compared or saved, it leaves the buffers as they were. It serves a caller
// that could not handle a signal until it returns. If it is `quiet`, the report is as under
// --quiet, and none is made of a pass with no finding and no print.
typedef enum { TILETEST_NOT_RUN = 0, TILETEST_REPORTED = 1, TILETEST_UNEVENTFUL = 2 } TiletestTry;
TiletestTry tiletest_launch_try(TiletestLaunch *launch, TiletestSession *session, double seconds,
                                int quiet, TiletestReport **report);
// Judges results that were computed elsewhere, such as on a GPU. The buffers hold the inputs, and
// are left as they are. `results[i]` is laid out as buffer i, or is NULL to leave that one out.
// They take the place of the session's back ends, --against and --with.
// They are granted the freedoms of the session's --profile.
TiletestReport *tiletest_launch_judge(TiletestLaunch *launch, TiletestSession *session,
                                      const void *const *results);
// Says where those results come from, for reports: "my-gpu" and "hardware", say. The defaults are
// "against" and "given".
void tiletest_launch_set_candidate(TiletestLaunch *launch, const char *name, const char *executor);
// Interprets the launch in place, and judges its ideal run, in which every float is an f64, against
// results from any algorithm. `references[i]` is laid out as buffer i, but with doubles in place of
// floats; NULL leaves that one out.
TiletestReport *tiletest_launch_match(TiletestLaunch *launch, TiletestSession *session,
                                      const void *const *references);
// Converts floats of a type that Tile IR names, exactly. Returns 0 if there is no such type.
int tiletest_widen(const char *type, size_t count, const void *from, double *to);
// Saves the launch, with its buffers as they are now, as FOLDER/kernel.tile and the files that it
// names. The session's options go with it, as far as a case can hold them. `comment` may be NULL.
TiletestReport *tiletest_launch_save(TiletestLaunch *launch, const TiletestSession *session,
                                     const char *folder, const char *comment);

// ---- Stops: a debugger in the kernel's own language ----

// A front end may build a kernel a second time, with markers: prints that the interpreter skips,
// whose operands are variables. A marker's format is "tiletest.marker", a character, and a number
// of the front end's choice. The character is a space before a statement, `!` before one that is a
// breakpoint, and `=` after an assignment. Words follow: `NAME=%d` or `=%d` for each operand, and
// `NAME=` with a number, `!` (removed by the compiler) or `?` for each other variable.

// Gives the launch such a build of its entry, which must outlive it. --trace then shows each
// assignment, and a saved case keeps the build for --trace and --debug.
void tiletest_launch_set_markers(TiletestLaunch *launch, const TiletestModule *module);

// A stop, and all that it gives, lasts until its callback returns.
typedef struct TiletestStop TiletestStop;

typedef enum {
    TILETEST_AT_BREAKPOINT = 0,
    TILETEST_AT_STATEMENT = 1, // any other marker, if the last callback returned nonzero
    TILETEST_AT_FINDING = 2,   // an error, which ends the launch
    TILETEST_AT_WRITE = 3,     // to the watched byte
} TiletestStopReason;
typedef int TiletestOnStop(void *context, const TiletestStop *stop, TiletestStopReason reason);

// Interprets a launch of a build with markers, in place and on the caller's thread. `block`
// is NULL, or the x, y and z of the only one to stop in. The buffer may be TILETEST_NO_BUFFER.
// Returns NULL, unless the launch could not run: a finding is only a stop.
TiletestReport *tiletest_launch_debug(TiletestLaunch *launch, TiletestSession *session,
                                      const uint32_t *block, size_t watched_buffer,
                                      size_t watched_byte, TiletestOnStop *on_stop, void *context);
const uint32_t *tiletest_stop_block(const TiletestStop *stop);
// A frame is the latest marker of a function that is running. The outermost is 0.
size_t tiletest_stop_frame_count(const TiletestStop *stop);
size_t tiletest_stop_marker(const TiletestStop *stop, size_t frame); // its number
// The row-major lanes of one of the marker's operands, or NULL past the last. Each takes whole
// bytes. `*bad` is NULL, or has for each lane a word that is not 0 if the lane has no value.
const void *tiletest_stop_value(const TiletestStop *stop, size_t frame, size_t index,
                                const char **type, size_t *rank, const int64_t **shape,
                                const uint32_t **bad);
// What a pointer to the buffer's first byte holds.
uint64_t tiletest_stop_buffer_address(const TiletestStop *stop, size_t buffer);

// ---- Sequences: launches that pass their results on, judged as one against a reference ----

typedef struct TiletestSequence TiletestSequence;

// Nothing that is added to a sequence runs until it is matched, and then only in its ideal form, on
// copies. As with a launch, the first mistake is kept until then. `name` heads its report.
TiletestSequence *tiletest_sequence_new(const char *name, TiletestReport **failure);
// Copies the array as it is now, and notes where it is. Returns its index, from 0.
size_t tiletest_sequence_add_buffer(TiletestSequence *sequence, const char *name, const char *type,
                                    size_t rank, const int64_t *shape, const void *data);
// A buffer of the launch that lies within one of the sequence's stands for that part of it, and any
// other is copied. The launch may then be freed, but its module must outlive the sequence.
void tiletest_sequence_add_launch(TiletestSequence *sequence, TiletestLaunch *launch);
// The caller's own step, which may be run many times. It gets each of the sequence's buffers, with
// doubles in place of floats, and returns 0 if it cannot do its work. A `work` of NULL says that
// some value passes through the caller in fewer bits, which makes a mismatch inconclusive.
typedef int TiletestWork(void *context, void *const *buffers);
void tiletest_sequence_add_work(TiletestSequence *sequence, TiletestWork *work, void *context);
// `references` are as for tiletest_launch_match, with one for each of the sequence's buffers.
TiletestReport *tiletest_sequence_match(const TiletestSequence *sequence, TiletestSession *session,
                                        const void *const *references);
void tiletest_sequence_free(TiletestSequence *sequence);

// ---- Cases: .tile files, which bring their own launches ----

typedef struct TiletestCase TiletestCase;

// Reads the case and verifies its module. The session must outlive it. `subfolder`, unless it is
// NULL, keeps the case's files apart from other cases' under --save, --against, --dump and
// --override.
TiletestCase *tiletest_case_open(TiletestSession *session, const char *path, const char *subfolder,
                                 TiletestReport **failure);
size_t tiletest_case_launch_count(const TiletestCase *test);
// Runs a launch, counted from 0, on fresh buffers, and checks its expectations.
TiletestReport *tiletest_case_run(const TiletestCase *test, size_t launch);
void tiletest_case_free(TiletestCase *test);

#ifdef __cplusplus
}
#endif

#endif
