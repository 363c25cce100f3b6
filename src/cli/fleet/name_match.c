#include "cli/fleet/name_match.h"

#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "base/text.h"
#include "cli/client/relative_path.h"

static void pattern_add_literal(struct buf *pattern, const char *text, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (strchr("*?[\\", text[i]))
            buf_add_char(pattern, '\\');
        buf_add_char(pattern, text[i]);
    }
}

/* Each ${variable} becomes a star. Whether it is a known one is for the controller to say. */
static void pattern_add_name(struct buf *pattern, const char *name)
{
    for (const char *c = name; *c; c++) {
        const char *end = text_starts_with(c, "${") ? strchr(c, '}') : NULL;
        if (text_starts_with(c, "$${")) {
            buf_add_text(pattern, "${");
            c += 2;
        } else if (end) {
            buf_add_char(pattern, '*');
            c = end;
        } else {
            pattern_add_literal(pattern, c, 1);
        }
    }
}

void name_matches_find(struct name_matches *matches, const char *file, const char *name)
{
    char *path = path_beside(file, name);
    *matches = (struct name_matches){.path = path, .folder_length = strlen(path) - strlen(name)};
    struct buf pattern = {0};
    pattern_add_literal(&pattern, path, matches->folder_length);
    pattern_add_name(&pattern, name);
    glob(buf_text(&pattern), 0, NULL, &matches->found);
    buf_fini(&pattern);
}

void name_matches_fini(struct name_matches *matches)
{
    globfree(&matches->found);
    free(matches->path);
    *matches = (struct name_matches){0};
}

bool name_has_variable(const char *name)
{
    for (const char *c = name; (c = strstr(c, "${")); c++) {
        if (c == name || c[-1] != '$')
            return true;
    }
    return false;
}
