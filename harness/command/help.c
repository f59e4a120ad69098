// --help, --version and the man page.
#include <string.h>

#include "harness/command/command.h"

enum { HELP_COLUMN = 28, HELP_WIDTH = 80 };

typedef struct {
    const char *term, *meaning;
} Definition;

static const char purpose[] =
    "Runs tile kernels on a bit-exact CPU interpreter, finds their faults, and compares GPUs with "
    "it. A PATH is a case (.tile), a bare module (CUDA Tile IR as text or bytecode, TTIR, or "
    "Enceladus's IR), or a folder, which is searched for *.tile.";

static const Definition uses[] = {
    {"kernel.tile", "run it and check its expectations"},
    {"--strict kernel.tile", "also look for races and bad lanes"},
    {"--diff kernel.tile", "say where the GPU's results diverge"},
    {"--diff --junit r.xml cases", "the same for a folder, as in CI"},
    {"--against DIR kernel.tile", "judge results saved as DIR/NAME.npy"},
    {"--init dump.tileirbc > k.tile", "make a case from a compiler's dump"},
    {"--print dump.tileirbc", "show bytecode as text"},
    {"--trace --block 2 kernel.tile", "show each op of a block with its tiles"},
    {"--gdb kernel.tile", "step through the kernel"},
    {"--list-backends", "say what this machine can run"},
};

static const Definition notes[] = {
    {"repeated options", "--arg, --backend, --filter, --pass, --with and other lists add up; "
                         "--against and --reference may be given once; otherwise the last wins"},
    {"--against, --pass, --with", "take the place of the back ends, unless --backend names some"},
    {"--arg", "takes a path relative to the working folder"},
    {"--dump, --override", "may name one folder; a file that overrides is left as it is"},
    {"--shard", "counts from 0 or from 1, so it suits a Slurm array's task ID and count"},
    {"--time", "leaves out reading files and making inputs"},
    {"--timeout", "also limits the making of inputs and, if it is given, judging"},
};

static const Definition statuses[] = {
    {"0", "passed; warnings and a met `expect error` included"},
    {"1", "a divergence, a failed expectation, a finding, or a back end that failed"},
    {"2", "the input or the options are wrong"},
    {"3", "a bug in tiletest"},
    {"77", "a verdict is inconclusive, a named back end is missing, or nothing was compared"},
};

static const Definition variables[] = {
    {"TILETEST_OPTIONS", "default options, which a case's `//! options` lines and then the "
                         "command line override; --no-NAME turns a flag off again"},
    {"NO_COLOR", "turns colour off"},
};

static const struct {
    const char *heading;
    const Definition *items;
    size_t count;
    size_t column; // of the meanings, in --help
} appendices[] = {
    {"Notes", notes, TT_COUNT(notes), HELP_COLUMN},
    {"Exit status", statuses, TT_COUNT(statuses), 6},
    {"Environment", variables, TT_COUNT(variables), HELP_COLUMN},
};

// A long list of choices goes with the meaning, where it can be wrapped.
static void describe_option(TtText *term, TtText *meaning, const TtOptionInfo *row) {
    bool is_long = row->value && strlen(row->value) > HELP_WIDTH / 2;
    const char *value = is_long ? "NAME" : row->value;
    tt_text_clear(term);
    if (row->letter)
        tt_text_printf(term, "-%c, ", row->letter);
    tt_text_printf(term, "--%s%s%s", row->name, value ? " " : "", value ? value : "");
    tt_text_clear(meaning);
    tt_text_printf(meaning, "%s%s", row->help, is_long ? ": " : "");
    for (const char *c = row->value; is_long && *c; c++)
        tt_text_append(meaning, *c == '|' ? ", " : c, *c == '|' ? 2 : 1);
}

// ---- --help ----

// Fills lines from `indent` on, the first of which has been written up to there.
static void write_wrapped(TtText *out, const char *text, size_t indent) {
    for (size_t column = indent; *text; text += strspn(text, " ")) {
        size_t length = strcspn(text, " ");
        if (column > indent && column + 1 + length > HELP_WIDTH) {
            tt_text_printf(out, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            tt_text_putc(out, ' ');
            column++;
        }
        tt_text_append(out, text, length);
        column += length;
        text += length;
    }
    tt_text_putc(out, '\n');
}

static void write_help_item(TtText *out, const char *term, const char *meaning, size_t column) {
    if (2 + strlen(term) + 2 > column)
        tt_text_printf(out, "  %s\n%*s", term, (int)column, "");
    else
        tt_text_printf(out, "  %-*s", (int)column - 2, term);
    write_wrapped(out, meaning, column);
}

TiletestStatus tt_mode_help(TiletestSession *session) {
    (void)session;
    TtText out = {0}, term = {0}, meaning = {0};
    tt_text_puts(&out, "Usage: tiletest [OPTIONS] PATH...\n\n");
    write_wrapped(&out, purpose, 0);
    tt_text_putc(&out, '\n');
    for (size_t i = 0; i < TT_COUNT(uses); i++)
        tt_text_printf(&out, " tiletest %-31s %s\n", uses[i].term, uses[i].meaning);
    for (TtOptionId id = 0; id < TT_OPTION_COUNT; id++) {
        if (tt_option_heading(id))
            tt_text_printf(&out, "\n%s:\n", tt_option_heading(id));
        describe_option(&term, &meaning, tt_option_info(id));
        write_help_item(&out, tt_text_string(&term), tt_text_string(&meaning), HELP_COLUMN);
    }
    for (size_t i = 0; i < TT_COUNT(appendices); i++) {
        tt_text_printf(&out, "\n%s:\n", appendices[i].heading);
        for (size_t j = 0; j < appendices[i].count; j++)
            write_help_item(&out, appendices[i].items[j].term, appendices[i].items[j].meaning,
                            appendices[i].column);
    }
    tt_text_free(&term);
    tt_text_free(&meaning);
    return tt_print_text(&out);
}

TiletestStatus tt_mode_version(TiletestSession *session) {
    (void)session;
    TtText out = {0};
    tt_text_printf(&out, "tiletest %s (Tile IR 13.%d to 13.%d)\n", tiletest_version(), TT_V13_1,
                   TT_NEWEST);
    return tt_print_text(&out);
}

// ---- The man page ----

static void write_roff_line(TtText *out, const char *start, const char *text) {
    tt_text_printf(out, "%s\\&", start);
    for (; *text; text++) {
        if (*text == '-' || *text == '\\')
            tt_text_puts(out, *text == '-' ? "\\-" : "\\e");
        else
            tt_text_putc(out, *text);
    }
    tt_text_putc(out, '\n');
}

static void write_man_item(TtText *out, const char *lead, const char *term, const char *meaning) {
    tt_text_printf(out, ".TP\n.B %s", lead);
    write_roff_line(out, "", term);
    write_roff_line(out, "", meaning);
}

static void write_man_section(TtText *out, const char *heading) {
    tt_text_puts(out, ".SH ");
    for (; *heading; heading++)
        tt_text_putc(out,
                     (char)(*heading >= 'a' && *heading <= 'z' ? *heading - 'a' + 'A' : *heading));
    tt_text_putc(out, '\n');
}

TiletestStatus tt_mode_man(TiletestSession *session) {
    (void)session;
    TtText out = {0}, term = {0}, meaning = {0};
    tt_text_printf(&out, ".TH TILETEST 1 \"\" \"tiletest %s\" \"User Commands\"\n",
                   tiletest_version());
    tt_text_puts(&out, ".SH NAME\ntiletest \\- test tile kernels against an interpreter\n"
                       ".SH SYNOPSIS\n.B tiletest\n.RI [ OPTIONS ] \" PATH\" ...\n");
    write_roff_line(&out, ".SH DESCRIPTION\n", purpose);
    write_man_section(&out, "Examples");
    for (size_t i = 0; i < TT_COUNT(uses); i++)
        write_man_item(&out, "tiletest ", uses[i].term, uses[i].meaning);
    write_man_section(&out, "Options");
    for (TtOptionId id = 0; id < TT_OPTION_COUNT; id++) {
        if (tt_option_heading(id))
            tt_text_printf(&out, ".SS %s\n", tt_option_heading(id));
        describe_option(&term, &meaning, tt_option_info(id));
        write_man_item(&out, "", tt_text_string(&term), tt_text_string(&meaning));
    }
    for (size_t i = 0; i < TT_COUNT(appendices); i++) {
        write_man_section(&out, appendices[i].heading);
        for (size_t j = 0; j < appendices[i].count; j++)
            write_man_item(&out, "", appendices[i].items[j].term, appendices[i].items[j].meaning);
    }
    write_roff_line(&out, ".SH SEE ALSO\n",
                    "The pages in share/doc/tiletest describe case files, findings, verdicts, the "
                    "back ends and the C library.");
    tt_text_free(&term);
    tt_text_free(&meaning);
    return tt_print_text(&out);
}
