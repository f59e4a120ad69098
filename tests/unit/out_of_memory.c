// Fails each host allocation in turn. Every scenario must then either say that memory ran out or
// give what it gives with plenty, and must leak nothing. The linker sends the library's calls to
// the wrappers here. To find the allocation that a failure names, break on `refuse` in a debugger,
// with CK_FORK=no and FIRST_ALLOCATION set to its number.
#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "gpu/emulate/source/translate.h"
#include "gpu/source/bind.h"
#include "gpu/source/expand.h"
#include "gpu/source/nvrtc.h"
#include "harness/case/write.h"
#include "harness/hunt/generate/generate.h"
#include "harness/tiletest.h"
#include "ir/base/file.h"
#include "ir/bytecode/bytecode.h"
#include "ir/load.h"
#include "ir/text/text.h"
#include "tests/unit/suite.h"

// ---- The allocator ----

enum { MOST_LIVE = 4096 };

static struct {
    bool armed, refused;
    bool stays_empty; // after the first refusal
    size_t count, first_refused;
    void *live[MOST_LIVE];
    size_t live_count;
} heap;

__attribute__((noinline)) static bool refuse(void) {
    heap.refused = true;
    return true;
}

static bool is_refused(void) {
    if (!heap.armed)
        return false;
    size_t number = heap.count++;
    return (heap.stays_empty ? number >= heap.first_refused : number == heap.first_refused) &&
           refuse();
}

static void *track(void *block) {
    if (block && heap.armed) {
        if (heap.live_count == MOST_LIVE)
            abort();
        heap.live[heap.live_count++] = block;
    }
    return block;
}

static void untrack(uintptr_t block) {
    for (size_t i = heap.live_count; i-- > 0;) {
        if ((uintptr_t)heap.live[i] == block) {
            heap.live[i] = heap.live[--heap.live_count];
            return;
        }
    }
}

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl*)
#define WRAP(name, parameters, arguments, keep)                                                    \
    void *__real_##name parameters;                                                                \
    void *__wrap_##name parameters {                                                               \
        return is_refused() ? NULL : keep(__real_##name arguments);                                \
    }
WRAP(malloc, (size_t size), (size), track)
WRAP(calloc, (size_t count, size_t size), (count, size), track)
WRAP(aligned_alloc, (size_t alignment, size_t size), (alignment, size), track)
WRAP(strdup, (const char *string), (string), track)
WRAP(strndup, (const char *string, size_t length), (string, length), track)
// These seldom go to the heap, so without this most of their callers' checks would never be tried.
WRAP(tt_arena_alloc, (TtArena * arena, size_t count, size_t size), (arena, count, size), )
WRAP(tt_arena_copy, (TtArena * arena, const void *items, size_t count, size_t size),
     (arena, items, count, size), )
WRAP(tt_arena_string, (TtArena * arena, const char *bytes, size_t length), (arena, bytes, length), )
WRAP(tt_map_put, (TtMap * map, const void *key, size_t length), (map, key, length), )

void *__real_realloc(void *block, size_t size);
void *__wrap_realloc(void *block, size_t size) {
    uintptr_t old = (uintptr_t)block;
    void *grown = is_refused() ? NULL : __real_realloc(block, size);
    if (grown)
        untrack(old);
    return track(grown);
}

int __real_posix_memalign(void **block, size_t alignment, size_t size);
int __wrap_posix_memalign(void **block, size_t alignment, size_t size) {
    int code = is_refused() ? ENOMEM : __real_posix_memalign(block, alignment, size);
    track(code ? NULL : *block);
    return code;
}

void __real_free(void *block);
void __wrap_free(void *block) {
    untrack((uintptr_t)block);
    __real_free(block);
}
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses,cert-dcl*)

// ---- What a scenario gave ----

static struct {
    bool ran_out;
    size_t length;
    char text[1 << 16];
} outcome;

static void say(const char *text, size_t length) {
    if (length >= sizeof outcome.text - outcome.length)
        abort();
    memcpy(outcome.text + outcome.length, text, length);
    outcome.text[outcome.length += length] = '\0';
}

static void say_string(const char *text) {
    say(text, strlen(text));
}

static void say_text(TtText *text) {
    outcome.ran_out |= text->failed;
    say_string(tt_text_string(text));
    tt_text_free(text);
}

static bool say_error(const TtError *error) {
    outcome.ran_out |= error->status == TT_NO_MEMORY;
    say_string(error->message);
    say_string(error->hint);
    return false;
}

static void say_report(TiletestReport *report) {
    TiletestStatus status = tiletest_report_status(report);
    char line[32];
    snprintf(line, sizeof line, "status %d\n", status);
    say_string(line);
    for (TiletestText text = TILETEST_OUTPUT; text <= TILETEST_PRINTS; text++)
        say_string(tiletest_report_text(report, text, NULL));
    outcome.ran_out |= status == TILETEST_BAD_INPUT &&
                       strstr(tiletest_report_text(report, TILETEST_ERROR, NULL), "memory");
    tiletest_report_free(report);
}

// ---- Scenarios ----

#define POINTERS "tile<4xptr<f32>>"
#define LANES(name)                                                                                \
    "%" name "1 = reshape %" name " : tile<ptr<f32>> -> tile<1xptr<f32>>\n"                        \
    "%" name "4 = broadcast %" name "1 : tile<1xptr<f32>> -> " POINTERS "\n"                       \
    "%" name "s = offset %" name "4, %i : " POINTERS ", tile<4xi32> -> " POINTERS "\n"
#define KERNEL(body)                                                                               \
    "cuda_tile.module @m {\nentry @k(%x: tile<ptr<f32>>, %out: tile<ptr<f32>>) {\n"                \
    "%i = iota : tile<4xi32>\n" LANES("x")                                                         \
        LANES("out") "%a, %t = load_ptr_tko weak %xs : " POINTERS " -> tile<4xf32>, token\n" body  \
                     "\n}\n}\n"
#define STORE "%u = store_ptr_tko weak %outs, %b : " POINTERS ", tile<4xf32> -> token"
#define EXP KERNEL("%b = exp %a : tile<4xf32> loc(\"k.py\":3:1)\n" STORE)
#define ATOMIC                                                                                     \
    KERNEL("%b, %u = atomic_rmw_tko relaxed device %outs, addf, %a : " POINTERS                    \
           ", tile<4xf32> -> tile<4xf32>, token")
// A load above its guard, of unwritten memory, that is stored in place by an index that wraps.
#define CHECKS                                                                                     \
    "//! launch grid=1\n//! arg x = empty[4]\n//! arg n = 65536\n"                                 \
    "cuda_tile.module @m { entry @k(%x: tile<ptr<i32>>, %n: tile<i32>) {\n"                        \
    "%v, %t = load_ptr_tko weak %x : tile<ptr<i32>> -> tile<i32>, token\n"                         \
    "%i = muli %n, %n : tile<i32>\n"                                                               \
    "%p = offset %x, %i : tile<ptr<i32>>, tile<i32> -> tile<ptr<i32>>\n"                           \
    "loop { %u = store_ptr_tko weak %p, %v : tile<ptr<i32>>, tile<i32> -> token break }\n"         \
    "return } }"
#define ORNATE                                                                                     \
    "cuda_tile.module @m { global @g <f32: [1.5, 2.0]> : tile<2xf32>\n"                            \
    "entry @k(%n: tile<i32>) optimization_hints = <sm_100 = {occupancy = 2}> {\n"                  \
    "%p = get_global @g : tile<ptr<f32>> loc(callsite(\"a.py\":1:2 at \"b.py\":3:4))\n"            \
    "%m = assume div_by<4>, %n : tile<i32>\n"                                                      \
    "%v = make_tensor_view %p, shape = [2], strides = [1] : tensor_view<2xf32, strides=[1]>\n"     \
    "%w = make_partition_view %v : partition_view<tile=(2), tensor_view<2xf32, strides=[1]>>\n"    \
    "%c = constant <f32: 0.1> : tile<2x4xf32>\n"                                                   \
    "%d = permute %c [1, 0] : tile<2x4xf32> -> tile<4x2xf32>\n"                                    \
    "%r = reduce %d dim=0 identities=[0.0 : f32] : tile<4x2xf32> -> tile<2xf32>\n"                 \
    "(%x: tile<f32>, %y: tile<f32>) { %s = addf %x, %y : tile<f32> yield %s : tile<f32> }\n"       \
    "for %i in (%m to %n, step %n) : tile<i32> { %t = print_tko \"%f\", %r : tile<2xf32> -> "      \
    "token }\n"                                                                                    \
    "} }\n"
#define LAUNCH "//! launch grid=2\n//! arg x = random[4]\n//! arg out = zeros[4]\n"

static const char *const files[][2] = {
    {"exp.tile", LAUNCH "//! expect out = [1, 2, 3, 4] ulp=2\n" EXP},
    {"other.mlir", KERNEL("%b = exp2 %a : tile<4xf32>\n" STORE)},
    {"passes.log",
     "// -----// IR Dump After CSE //----- //\n" EXP
     "// -----// IR Dump After Fold //----- //\n" KERNEL("%b = absf %a : tile<4xf32>\n" STORE)},
    {"outside.tile", "//! launch grid=1\n//! arg x = iota[3]\n//! arg out = empty[4]\n" EXP},
    {"print.tile", LAUNCH KERNEL("%p = print_tko \"%f\\n\", %a : tile<4xf32> -> token")},
    {"nan.tile",
     LAUNCH KERNEL("%z = subf %a, %a : tile<4xf32> %b = divf %z, %z : tile<4xf32>\n" STORE)},
    {"checks.tile", CHECKS},
    {"invalid.tile", LAUNCH KERNEL("%b = addi %a, %a : tile<4xf32>")},
    {"misspelt.tile", LAUNCH KERNEL("%b = exq %a : tile<4xf32>")},
};

static TiletestSession *open_session(const char *const *options) {
    const char *words[8] = {"-j1"};
    size_t count = 1;
    while (*options)
        words[count++] = *options++;
    TiletestReport *failure = NULL;
    TiletestSession *session = tiletest_session_new(words, count, &failure);
    if (!session)
        say_report(failure);
    return session;
}

// The first word is the case, and the others are options.
static void run_case(const char *const *words) {
    TiletestSession *session = open_session(words + 1);
    TiletestReport *failure = NULL;
    TiletestCase *test = session ? tiletest_case_open(session, words[0], NULL, &failure) : NULL;
    if (session)
        say_report(test ? tiletest_case_run(test, 0) : failure);
    tiletest_case_free(test);
    tiletest_session_free(session);
}

// The first word is a module of two blocks. The second is what a device gave, as four numbers, or
// else "save".
static void lend_launch(const char *const *words) {
    float x[4] = {0, 1, 0.5F, -2}, out[4] = {0}, given[4];
    TiletestSession *session = open_session(words + 2);
    TiletestReport *failure = NULL;
    TiletestModule *module =
        session ? tiletest_module_load("m.mlir", words[0], strlen(words[0]), &failure) : NULL;
    TiletestLaunch *launch = module ? tiletest_launch_new(module, NULL, 2, 1, 1, &failure) : NULL;
    for (size_t i = 0; launch && i < 2; i++) {
        size_t buffer = tiletest_launch_add_buffer(launch, i ? "out" : "x", "f32", 1, &(int64_t){4},
                                                   i ? out : x);
        tiletest_launch_set_pointer(launch, i, buffer, 0);
    }
    char *next = (char *)words[1];
    for (size_t i = 0; i < TT_COUNT(given); i++)
        given[i] = strtof(next, &next);
    if (launch && strcmp(words[1], "save") == 0)
        say_report(tiletest_launch_save(launch, session, "saved", "a comment"));
    else if (launch)
        say_report(tiletest_launch_judge(launch, session, (const void *[]){x, given}));
    else if (session)
        say_report(failure);
    tiletest_launch_free(launch);
    tiletest_module_free(module);
    tiletest_session_free(session);
}

static void save_and_run(const char *const *words) {
    lend_launch((const char *[]){words[0], "save", NULL});
    if (!outcome.ran_out)
        run_case((const char *[]){"saved/kernel.tile", "--hash", NULL});
}

static void gate(const char *const *words) {
    TiletestSession *session = open_session(words + 1);
    TiletestReport *failure = NULL;
    TiletestCase *test = session ? tiletest_case_open(session, words[0], NULL, &failure) : NULL;
    if (session)
        say_report(test ? tiletest_case_run(test, 0) : failure);
    if (test && !outcome.ran_out)
        say_report(tiletest_session_raise(session, "race", "k", "x", words[0], 1, "why", "how"));
    if (test && !outcome.ran_out)
        say_report(tiletest_session_write_totals(session, NULL, NULL));
    tiletest_case_free(test);
    tiletest_session_free(session);
}

static void propose(const char *const *words) {
    TtError error;
    TtText text = {0};
    TtModule *module = tt_module_load_file(words[0], &error);
    if (!module || !tt_case_propose(&text, module, NULL, words[0], "new.tile", &error))
        say_error(&error);
    say_text(&text);
    tt_module_free(module);
}

// The words are a file's name and its text, for the entry of other.mlir.
static void translate(const char *const *words) {
    TtError error;
    TtKernelSource source = {words[0], words[1], .threads = {1, 1, 1}};
    TtExpansion expansion = {0};
    TtSourceOutline outline = {0};
    TtSourceBinding binding;
    TtText text = {0}, for_nvrtc = {0};
    TtModule *module = tt_module_load_file("other.mlir", &error);
    if (module && tt_source_expand(&source, &expansion, &error) &&
        tt_outline_source(expansion.own.data, &source, "", &outline, &error) &&
        tt_source_bind(&source, &outline, module->entries, &binding, &error) &&
        tt_source_for_nvrtc(expansion.whole.data, &outline, &for_nvrtc, &error) &&
        tt_translate_source(&outline, tt_source_dialect(&source), &text, &error))
        say_string(strstr(text.data, "#line 1 \"k."));
    else
        say_error(&error);
    tt_text_free(&text);
    tt_text_free(&for_nvrtc);
    tt_source_outline_free(&outline);
    tt_expansion_free(&expansion);
    tt_module_free(module);
}

static void generate(const char *const *words) {
    TtError error;
    TtTestProgram made, copy = {0};
    TtText text = {0};
    if (!tt_fuzz_generate(&made, 1, 1, strtoull(words[0], NULL, 10), &error) ||
        !tt_test_program_copy(&copy, &made.launch, made.names, &error) ||
        !tt_test_program_normalise(&copy, false, &error) ||
        !tt_test_program_write(&text, &copy, (TtCaseNotes){0}, &error))
        say_error(&error);
    say_text(&text);
    tt_test_program_free(&copy);
    tt_test_program_free(&made);
}

// Takes a module through a clone and bytecode.
static void convert(const char *const *words) {
    TtError error;
    TtText text = {0}, bytes = {0};
    TtModule *read = tt_module_load("text", words[0], strlen(words[0]), &error);
    TtModule *copy = read ? tt_module_clone(read, NULL) : NULL;
    if (read && !copy)
        tt_fail_memory(&error);
    bool ok = copy && tt_bytecode_write(&bytes, copy, TT_NEWEST, &error);
    TtModule *back = ok ? tt_module_load("bytecode", bytes.data, bytes.length, &error) : NULL;
    if (back) {
        tt_text_write(&text, copy, &(TtPrintOptions){.locations = true});
        tt_text_write(&text, back, NULL);
    } else {
        say_error(&error);
    }
    say_text(&text);
    tt_text_free(&bytes);
    tt_module_free(read);
    tt_module_free(copy);
    tt_module_free(back);
}

#define ENCELADUS                                                                                  \
    "module @k attributes {num_warps = 2} {\n"                                                     \
    "func @k(%p: ptr<f32> {divisibility = 16}, %n: i32) {\n"                                       \
    "%d = \"make_desc\"(%p, %n, %n) : (ptr<f32>, i32, i32) -> desc<64xf32>  loc(k.py:2:5)\n"       \
    "%r = \"for\"(%n, %n, %n, %n) ({\n^bb0(%i: i32, %a: i32):\n"                                   \
    "%x = \"load\"(%p) : (ptr<f32>) -> f32\n"                                                      \
    "%t = \"splat\"(%x) : (f32) -> tile<64xf32>\n"                                                 \
    "\"desc_store\"(%d, %a, %t) : (desc<64xf32>, i32, tile<64xf32>) -> ()\n"                       \
    "%m = \"reduce\"(%t) {axis = 0, kind = \"argmax\"} : (tile<64xf32>) -> i32\n"                  \
    "%o = \"atomic_rmw\"(%p, %x) {op = \"max\"} : (ptr<f32>, f32) -> f32\n"                        \
    "%h = \"hint\"(%m) {kind = \"multiple_of\", values = [4]} : (i32) -> i32\n"                    \
    "\"print\"(%t, %h) {prefix = \"t\"} : (tile<64xf32>, i32) -> ()\n"                             \
    "\"yield\"(%m) : (i32) -> ()\n}) : (i32, i32, i32, i32) -> i32\n"                              \
    "\"return\"() : () -> ()  loc(k.py:3:1)\n}\n}\n"

static void lower(const char *const *words) {
    TtError error;
    TtText text = {0};
    TtModule *module = tt_module_load("ir.txt", words[0], strlen(words[0]), &error);
    if (module)
        tt_text_write(&text, module, &(TtPrintOptions){.locations = true});
    else
        say_error(&error);
    say_text(&text);
    tt_module_free(module);
}

static const struct {
    void (*run)(const char *const *words);
    const char *words[6];
    const char *shows; // with plenty of memory
} scenarios[] = {
    {run_case, {"exp.tile", "--hash", "--save", "results"}, "status 1"},
    {run_case, {"exp.tile", "--strict"}, "same-value-store"},
    {run_case, {"exp.tile", "--with", "other.mlir", "--locate", "--exact"}, "%b = exp"},
    {run_case, {"exp.tile", "--with", "passes.log", "--exact"}, "go wrong is Fold"},
    {run_case, {"outside.tile"}, "out-of-bounds"},
    {run_case, {"print.tile", "--trace"}, "status 0"},
    {run_case, {"invalid.tile"}, "status 2"},
    {run_case, {"misspelt.tile"}, "did you mean"},
    {lend_launch, {EXP, "1 2.718282 1.6487212 0.13533528"}, "consistent"},
    {lend_launch, {EXP, "1 2.72 1.6487212 0.13533528"}, "diverged"},
    {lend_launch, {ATOMIC, "0 2 1.5 -4"}, "diverged"},
    {gate, {"exp.tile", "--warn=race", "--coverage=c.info", "--write-baseline=known"}, "lines"},
    {gate, {"nan.tile", "--warn=nan", "--baseline=/dev/null"}, "warning: nan"},
    {save_and_run, {EXP}, "out"},
    {propose, {"other.mlir"}, "//! arg out"},
    {translate,
     {"k.metal", "namespace a { kernel void k(device float2 *x, device float *out) {\n"
                 "threadgroup float kept; x->yx = int(kept) + (int)*out + 1.0h; } }"},
     "tt_write"},
    {generate, {"43"}, "reduce"},
    {convert, {ORNATE}, "callsite"},
    {lower, {ENCELADUS}, "atomic_cas_tko"},
    {run_case, {"nan.tile", "--stop-at-nan"}, "divf makes nan"},
    {run_case, {"checks.tile", "--strict", "--keep-going"}, "is read before"},
    {run_case, {"checks.tile", "--addresses-only"}, "wraps to"},
};

// Returns whether an allocation was refused.
static bool run_scenario(int index, size_t first_refused, bool stays_empty) {
    outcome.ran_out = heap.refused = false;
    outcome.length = heap.count = 0;
    outcome.text[0] = 0;
    heap.first_refused = first_refused;
    heap.stays_empty = stays_empty;
    heap.armed = true;
    scenarios[index].run(scenarios[index].words);
    heap.armed = false;
    ck_assert_msg(!heap.live_count, "refusing allocation %zu leaks", first_refused);
    return heap.refused;
}

START_TEST(any_allocation_may_fail) {
    int index = _i / 2;
    run_scenario(index, SIZE_MAX, false);
    ck_assert_msg(!outcome.ran_out && strstr(outcome.text, scenarios[index].shows), "%.1500s",
                  outcome.text);
    char *plenty = strdup(outcome.text);
    const char *first = getenv("FIRST_ALLOCATION");
    size_t number = first ? strtoull(first, NULL, 10) : 0;
    for (; run_scenario(index, number, _i % 2); number++)
        ck_assert_msg(outcome.ran_out || strcmp(outcome.text, plenty) == 0,
                      "refusing allocation %zu gives:\n%.900s\nin place of:\n%.900s", number,
                      outcome.text, plenty);
    ck_assert_uint_gt(number, 20);
    free(plenty);
}

static char folder[] = "/tmp/tiletest-memory-XXXXXX";

static void set_up(void) {
    unsetenv("TILETEST_OPTIONS");
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    TtError error;
    for (size_t i = 0; i < TT_COUNT(files); i++)
        ck_assert(tt_file_write(files[i][0], files[i][1], strlen(files[i][1]), &error));
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static void tear_down(void) {
    nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

Suite *test_suite(void) {
    TCase *cases = tcase_create("out of memory");
    tcase_add_unchecked_fixture(cases, set_up, tear_down);
    tcase_add_loop_test(cases, any_allocation_may_fail, 0, 2 * TT_COUNT(scenarios));
    Suite *suite = suite_create("out of memory");
    suite_add_tcase(suite, cases);
    return suite;
}
