#include "harness/gate/comment.h"

#include <string.h>

#include "harness/options/rule.h"
#include "harness/result/site.h"
#include "ir/base/map.h"

static const char directive[] = "tiletest:";
enum { LONGEST_WORD = 32 };

// ---- What they say ----

// Moves past a word and the spaces around it. One that is too long is read as empty.
static void take_word(const char **text, char word[LONGEST_WORD]) {
    *text += strspn(*text, " \t");
    size_t length = strspn(*text, "abcdefghijklmnopqrstuvwxyz-");
    memset(word, 0, LONGEST_WORD);
    memcpy(word, *text, length < LONGEST_WORD ? length : 0);
    *text += length + strspn(*text + length, " \t");
}

// Reads `ignore race, overflow`, and returns false if it is malformed. The author's
// reason may follow, so a word that could start a sentence, as in `race, nan is impossible`, is no
// kind.
static bool heed_directive(const char *text, TtFindingKind kind, TtSeverity *severity) {
    char word[LONGEST_WORD];
    TtSeverity stated;
    take_word(&text, word);
    if (!tt_severity_named(word, strlen(word), &stated))
        return false;
    for (bool is_first = true;; is_first = false, text++) {
        TtFindingKind named = kind;
        take_word(&text, word);
        bool stands_alone = strchr(",;:(#/-\r\n", *text) != NULL;
        bool is_all = is_first && stands_alone && strcmp(word, "all") == 0;
        if (!is_all && !(tt_finding_named(word, &named) && (is_first || stands_alone)))
            return !is_first && !(*word && strchr(",\r\n", *text));
        if (named == kind)
            *severity = stated;
        if (*text != ',')
            return true;
    }
}

static bool heed_comments(const TtSourceLine *line, TtFindingKind kind, TtSeverity *severity) {
    bool are_well_formed = true;
    for (const char *text = line->comments; (text = strstr(text, directive)) != NULL;) {
        text += strlen(directive);
        are_well_formed &= heed_directive(text, kind, severity);
    }
    return are_well_formed;
}

const TtSourceLine *tt_malformed_comment(const TtIdentity *identity) {
    TtSeverity ignored;
    for (const TtIdentityEnd *end = identity->ends; end < identity->ends + 2; end++)
        for (size_t i = 0; i < end->line_count; i++)
            if (!heed_comments(&end->lines[i], identity->kind, &ignored))
                return &end->lines[i];
    return NULL;
}

TtSeverity tt_severity_by_comments(const TtIdentity *identity, TtSeverity severity) {
    for (int end = 2; end-- > 0;)
        for (size_t i = identity->ends[end].line_count; i-- > 0;)
            heed_comments(&identity->ends[end].lines[i], identity->kind, &severity);
    return severity;
}

// ---- Whether there are any ----

typedef struct {
    TtPlaces places;
    TtMap files; // that have been read
} CommentSearch;

static bool has_directive(const char *text, size_t length) {
    return text && memmem(text, length, directive, strlen(directive));
}

// False also if memory runs out.
static bool lacks_comments(void *context, TtOp *op) {
    CommentSearch *search = context;
    TtFrame frames[TT_MOST_FRAMES];
    bool lacks = true;
    for (size_t i = tt_users_frames(op->location, frames); lacks && i-- > 0;) {
        void **seen = tt_map_put(&search->files, frames[i].file, strlen(frames[i].file));
        if (seen && *seen)
            continue;
        TtText path = {0}, text = {0};
        if (seen && tt_places_find_source(&search->places, &frames[i], &path))
            tt_source_read(path.data, &text);
        lacks = seen && !path.failed && !text.failed && !has_directive(text.data, text.length);
        if (seen)
            *seen = search;
        tt_text_free(&path);
        tt_text_free(&text);
    }
    return lacks;
}

bool tt_text_has_gate_comments(const TtModule *module) {
    return has_directive(module->source.text, module->source.length);
}

bool tt_sources_have_gate_comments(const TtLaunch *launch) {
    CommentSearch search = {.places.launch = launch};
    bool has = !tt_region_walk(&launch->entry->body, lacks_comments, &search);
    tt_map_free(&search.files);
    return has;
}
