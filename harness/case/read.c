// Reads the `//!` lines of a case.
#include <stdlib.h>
#include <string.h>

#include "harness/case/case.h"
#include "harness/case/line.h"
#include "ir/base/file.h"
#include "ir/bytecode/bytecode.h"
#include "ir/load.h"

typedef struct {
    TtCase *test;
    TtScanner scanner;
    TtPosition keyword;     // of the directive that is being read
    TtCaseLine **next_line; // where the current launch's next line goes
    size_t option_capacity, launch_capacity;
    TtError *error;
} CaseReader;

static const char LAUNCH_FORM[] = "write `launch [ENTRY] grid=X[,Y[,Z]]`, as in `launch grid=8,2`";

static bool fail_at_keyword(CaseReader *reader, const char *message, const char *hint) {
    tt_scan_fail(&reader->scanner, reader->keyword, reader->error, "%s", message);
    return tt_error_hint(reader->error, "%s", hint);
}

static bool end_line(CaseReader *reader, const char *hint) {
    return tt_scan_at_end(&reader->scanner) ||
           tt_scan_expected(&reader->scanner, "the end of the line", hint, reader->error);
}

static bool read_module(CaseReader *reader) {
    TtCase *test = reader->test;
    if (test->module_path)
        return fail_at_keyword(reader, "a case has only one `module` line",
                               "remove one, or split the file in two");
    TtCaseToken path;
    if (!tt_scan_quoted(&reader->scanner, &path, reader->error))
        return false;
    test->module_position = path.position;
    test->module_path = tt_case_path(&test->arena, test->source.path, path);
    if (!test->module_path)
        return tt_fail_memory(reader->error);
    TtScanner rest = reader->scanner;
    if (tt_token_is(tt_scan_name(&rest), "markers")) {
        reader->scanner = rest;
        if (!tt_scan_quoted(&reader->scanner, &path, reader->error))
            return false;
        test->markers_path = tt_case_path(&test->arena, test->source.path, path);
        if (!test->markers_path)
            return tt_fail_memory(reader->error);
    }
    return end_line(reader, "write `module \"FILE\"`");
}

static bool read_options(CaseReader *reader) {
    TtCase *test = reader->test;
    while (!tt_scan_at_end(&reader->scanner)) {
        TtCaseToken word;
        if (!tt_scan_quoted(&reader->scanner, &word, reader->error))
            return false;
        const char *text = tt_arena_string(&test->arena, word.text, word.length);
        if (!text || !TT_RESERVE(test->options, reader->option_capacity, test->option_count + 1))
            return tt_fail_memory(reader->error);
        test->options[test->option_count++] = (TtCaseWord){text, word.position};
    }
    return true;
}

static bool parse_grid(TtScanner *scanner, uint32_t grid[3], const char *hint, TtError *error) {
    grid[0] = grid[1] = grid[2] = 1;
    int axis = 0;
    do {
        TtScanner start = *scanner;
        __int128 size;
        if (!tt_token_integer(tt_scan_number(scanner), &size) || size < 1 ||
            size > tt_grid_limit(axis))
            return tt_scan_expected(
                &start, "a number of blocks from 1 to 16777215, or along x to 2147483647", hint,
                error);
        grid[axis++] = (uint32_t)size;
    } while (axis < 3 && tt_scan_accept(scanner, ','));
    return tt_scan_at_end(scanner) ||
           tt_scan_expected(scanner, "the end of the grid, which has at most three axes", hint,
                            error);
}

bool tt_grid_parse(const char *text, uint32_t grid[3], TtError *error) {
    TtSource source = {"", text, strlen(text)};
    TtScanner scanner = tt_scan_start(&source);
    if (parse_grid(&scanner, grid, "", error) && scanner.at == source.length)
        return true;
    tt_fail(error, TT_BAD_INPUT, "`%s` is not a grid", text);
    return tt_error_hint(error, "write X[,Y[,Z]], each from 1 to %u (X to %u), as in --grid 8,2",
                         (unsigned)TT_MAX_GRID, (unsigned)TT_MAX_GRID_X);
}

static TtCaseLaunch *add_launch(CaseReader *reader) {
    TtCase *test = reader->test;
    if (!TT_RESERVE(test->launches, reader->launch_capacity, test->launch_count + 1)) {
        tt_fail_memory(reader->error);
        return NULL;
    }
    TtCaseLaunch *launch = &test->launches[test->launch_count++];
    *launch = (TtCaseLaunch){.grid = {1, 1, 1}};
    reader->next_line = &launch->lines;
    return launch;
}

// Moves past `grid=`, if that comes next. An entry may be called `grid` too.
static bool accept_grid(TtScanner *scanner) {
    TtScanner ahead = *scanner;
    if (!tt_token_is(tt_scan_name(&ahead), "grid") || !tt_scan_accept(&ahead, '='))
        return false;
    *scanner = ahead;
    return true;
}

static bool read_entry_name(CaseReader *reader, TtCaseLaunch *launch) {
    TtScanner *scanner = &reader->scanner;
    launch->entry_position = tt_scan_position(scanner);
    tt_scan_accept(scanner, '@');
    char first = tt_scan_peek(scanner);
    TtCaseToken name = tt_scan_number(scanner);
    if ((first == '"' || first == '\'') && !tt_scan_quoted(scanner, &name, reader->error))
        return false;
    launch->entry = tt_arena_string(&reader->test->arena, name.text, name.length);
    if (!launch->entry)
        return tt_fail_memory(reader->error);
    return accept_grid(scanner) || tt_scan_expected(scanner, "`grid=`", LAUNCH_FORM, reader->error);
}

static bool read_launch(CaseReader *reader) {
    TtCaseLaunch *launch = add_launch(reader);
    if (!launch)
        return false;
    launch->position = reader->keyword;
    return (accept_grid(&reader->scanner) || read_entry_name(reader, launch)) &&
           parse_grid(&reader->scanner, launch->grid, LAUNCH_FORM, reader->error);
}

static bool require_launch(CaseReader *reader) {
    return reader->test->launch_count > 0 ||
           fail_at_keyword(reader, "this line belongs to no launch",
                           "put a line such as `//! launch grid=1` above it");
}

static bool read_line(CaseReader *reader, TtCaseLineKind kind) {
    if (!require_launch(reader))
        return false;
    TtCaseLine *line =
        tt_case_line_parse(&reader->scanner, kind, &reader->test->arena, reader->error);
    if (!line)
        return false;
    *reader->next_line = line;
    reader->next_line = &line->next;
    return true;
}

static bool fail_finding_kind(CaseReader *reader, TtScanner at) {
    TtText hint = {0};
    const char *names[TT_FINDING_KIND_COUNT + 1] = {0};
    for (int kind = 0; kind < TT_FINDING_KIND_COUNT; kind++) {
        names[kind] = tt_finding_name((TtFindingKind)kind);
        tt_text_printf(&hint, "%s%s", kind ? ", " : "the kinds are ", names[kind]);
    }
    tt_scan_expected(&at, "a kind of finding", tt_text_string(&hint), reader->error);
    tt_text_free(&hint);
    return tt_scan_suggest(at, names, reader->error);
}

static bool read_expected_error(CaseReader *reader) {
    if (!require_launch(reader))
        return false;
    TtCaseLaunch *launch = &reader->test->launches[reader->test->launch_count - 1];
    if (launch->expects_error)
        return fail_at_keyword(reader, "this launch already expects an error",
                               "a launch stops at its first error, so keep only that one");
    TtScanner start = reader->scanner;
    TtCaseToken word = tt_scan_number(&reader->scanner);
    const char *name = tt_arena_string(&reader->test->arena, word.text, word.length);
    if (!name)
        return tt_fail_memory(reader->error);
    if (!tt_finding_named(name, &launch->expected_error))
        return fail_finding_kind(reader, start);
    launch->expects_error = true;
    launch->expected_error_position = reader->keyword;
    return end_line(reader, "write `expect error KIND`");
}

// An argument may be called `error`.
static bool read_expect(CaseReader *reader) {
    TtScanner ahead = reader->scanner;
    if (!tt_token_is(tt_scan_number(&ahead), "error") || tt_scan_peek(&ahead) == '=')
        return read_line(reader, TT_LINE_EXPECT);
    reader->scanner = ahead;
    return read_expected_error(reader);
}

static bool read_directive(CaseReader *reader) {
    TtScanner start = reader->scanner;
    TtCaseToken word = tt_scan_name(&reader->scanner);
    reader->keyword = word.position;
    if (tt_token_is(word, "module"))
        return read_module(reader);
    if (tt_token_is(word, "options"))
        return read_options(reader);
    if (tt_token_is(word, "launch"))
        return read_launch(reader);
    if (tt_token_is(word, "arg"))
        return read_line(reader, TT_LINE_ARG);
    if (tt_token_is(word, "buffer"))
        return read_line(reader, TT_LINE_BUFFER);
    if (tt_token_is(word, "expect"))
        return read_expect(reader);
    if (tt_scan_at_end(&start))
        return true;
    tt_scan_expected(&start, "module, options, launch, arg, buffer or expect",
                     "a line that starts with `//!` is a directive; start a comment with `//`",
                     reader->error);
    return tt_scan_suggest(start, tt_case_keywords, reader->error);
}

static bool refuse_utf16(const TtSource *source, TtError *error) {
    if (source->length < 2 ||
        (memcmp(source->text, "\xFF\xFE", 2) != 0 && memcmp(source->text, "\xFE\xFF", 2) != 0))
        return true;
    tt_fail(error, TT_BAD_INPUT, "this file is UTF-16, and Tile IR text is UTF-8");
    tt_error_locate(error, &(TtSource){.path = source->path}, (TtPosition){1, 1});
    return tt_error_hint(error, "save it as UTF-8, or convert it with `iconv -f UTF-16 -t UTF-8`");
}

static bool read_contents(TtCase *test, const char *path, TtError *error) {
    test->source.path = tt_arena_string(&test->arena, path, strlen(path));
    if (!test->source.path || test->contents.failed)
        return tt_fail_memory(error);
    CaseReader reader = {.test = test, .error = error};
    const char *text = tt_text_string(&test->contents);
    if (!tt_is_bytecode(text, test->contents.length)) {
        test->source.text = text;
        test->source.length = test->contents.length;
        if (!refuse_utf16(&test->source, error) || !tt_scan_check_placement(&test->source, error))
            return false;
        reader.scanner = tt_scan_start(&test->source);
        while (tt_scan_to_directive(&reader.scanner))
            if (!read_directive(&reader))
                return false;
    }
    test->is_bare = test->launch_count == 0;
    return !test->is_bare || add_launch(&reader);
}

// Takes the contents over.
static TtCase *new_case(const char *path, TtText *contents, TtError *error) {
    TtCase *test = calloc(1, sizeof *test);
    if (!test) {
        tt_text_free(contents);
        tt_fail_memory(error);
        return NULL;
    }
    test->contents = *contents;
    if (read_contents(test, path, error))
        return test;
    tt_case_free(test);
    return NULL;
}

TtCase *tt_case_read(const char *path, const void *data, size_t length, TtError *error) {
    if (length > TT_MAX_MODULE_BYTES) {
        tt_fail(error, TT_BAD_INPUT, "%s has more than the limit of %zu bytes", path,
                TT_MAX_MODULE_BYTES);
        return NULL;
    }
    TtText contents = {0};
    tt_text_append(&contents, data, length);
    return new_case(path, &contents, error);
}

TtCase *tt_case_read_file(const char *path, TtError *error) {
    TtText contents = {0};
    if (tt_file_read(path, TT_MAX_MODULE_BYTES, &contents, error))
        return new_case(path, &contents, error);
    tt_text_free(&contents);
    return NULL;
}

void tt_case_free(TtCase *test) {
    if (!test)
        return;
    free(test->options);
    free(test->launches);
    tt_text_free(&test->contents);
    tt_arena_free(&test->arena);
    free(test);
}

// A module that cannot be opened is the fault of the line that names it.
static TtModule *load_named_module(const TtCase *test, TtError *error) {
    TtText contents = {0};
    TtModule *module = NULL;
    if (tt_file_read(test->module_path, TT_MAX_MODULE_BYTES, &contents, error)) {
        module =
            tt_module_load(test->module_path, tt_text_string(&contents), contents.length, error);
    } else {
        tt_fail(error, error->status, "%s: %s", test->module_path, error->message);
        tt_error_locate(error, &test->source, test->module_position);
        tt_error_hint(error, "the path is relative to the folder of the case file");
    }
    tt_text_free(&contents);
    return module;
}

TtModule *tt_case_load_module(const TtCase *test, const char *path, TtError *error) {
    if (path)
        return tt_module_load_file(path, error);
    if (test->module_path)
        return load_named_module(test, error);
    TtModule *module = tt_module_load(test->source.path, tt_text_string(&test->contents),
                                      test->contents.length, error);
    const char *extension = strrchr(test->source.path, '.');
    if (!module && extension && strcmp(extension, ".py") == 0)
        tt_error_hint(error,
                      "this reads Tile IR; `python -m tiletest SCRIPT` runs a cuTile program");
    return module;
}
