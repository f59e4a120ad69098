// cuTile Python appends its signature to the name of an entry, as in `f_Kt1_A2f32_1v4l0_2t1_p16`.
// That alone describes an array that is only gathered from, and sizes that were compiled in.
//
// `A` starts an array, with its rank and type; an `L` before it makes a list of them. Each group
// that follows is a set of axes in hex, and what holds for them: `s` size, `t` stride, and `i` and
// `v` their divisors. An array is passed as its pointer, its sizes and its strides.
#include <string.h>

#include "harness/case/propose/survey.h"

static const char DIGITS[] = "0123456789abcdef";

// Numbers too large to be of use all read as one that is.
static int64_t read_number(const char **at, int base) {
    int64_t number = 0;
    for (const char *digit; **at && (digit = memchr(DIGITS, **at, (size_t)base)); ++*at)
        number = number > INT32_MAX ? number : number * base + (digit - DIGITS);
    return number;
}

static void read_axis_groups(const char *at, TtLayout *layout) {
    for (at += strcspn(at, "_ALSP"); at[0] == '_' && at[1] && strchr(DIGITS, at[1]);) {
        at++;
        int64_t axes = read_number(&at, 16);
        while (*at && strchr("stivl", *at)) {
            char predicate = *at++;
            int64_t value = read_number(&at, 10);
            for (int i = 0; i < layout->rank && predicate != 'l'; i++) {
                TtExtent *extent =
                    strchr("si", predicate) ? &layout->axes[i].size : &layout->axes[i].stride;
                if (axes >> i & 1)
                    *(strchr("st", predicate) ? &extent->fixed : &extent->divisor) = value;
            }
        }
    }
}

static bool are_integers(const TtRegion *body, uint32_t first, uint32_t count) {
    for (uint32_t i = first; i < first + count; i++)
        if (i >= body->argument_count || !tt_is_integer(body->arguments[i].type->element))
            return false;
    return true;
}

static bool add_array(TtSurvey *survey, TtArena *arena, uint32_t pointer, const char *at,
                      bool is_list) {
    const TtRegion *body = &survey->entry->body;
    int64_t rank = read_number(&at, 10);
    if (rank > TT_MAX_RANK || !are_integers(body, pointer + 1, is_list ? 1 : 2 * (uint32_t)rank) ||
        (is_list && body->arguments[pointer].type->pointee != TT_I64))
        return true;
    TtLayout *layout = tt_survey_add_layout(survey, arena, (int)pointer, (int)rank);
    if (!layout)
        return false;
    layout->is_declared = true;
    survey->parameters[pointer].is_list = is_list;
    for (int i = 0; i < rank; i++) {
        layout->axes[i].size.parameter = is_list ? TT_NO_PARAMETER : (int)pointer + 1 + i;
        layout->axes[i].stride.parameter =
            is_list ? TT_NO_PARAMETER : (int)pointer + 1 + (int)rank + i;
    }
    read_axis_groups(at, layout);
    return true;
}

bool tt_survey_entry_name(TtSurvey *survey, TtArena *arena) {
    const TtRegion *body = &survey->entry->body;
    const char *at = NULL;
    for (const char *next = survey->entry->name; (next = strstr(next, "_Kt")); next++)
        at = next;
    for (uint32_t i = 0; at && i < body->argument_count; i++) {
        if (body->arguments[i].type->element != TT_PTR)
            continue;
        at = strpbrk(at, "ALP"); // `P` is a bare pointer
        bool is_list = at && *at == 'L';
        if (is_list)
            at = strchr(at, 'A');
        if (at && *at++ == 'A' && !add_array(survey, arena, i, at, is_list))
            return false;
    }
    return true;
}
