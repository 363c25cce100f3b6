#include "cli/views/check_view.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/output/table.h"
#include "cli/output/terminal.h"
#include "formats/yaml.h"

#define TAB_AS_SPACES "    "

static json_t *check_row(json_t *check)
{
    json_t *row = json_copy(check), *spec = json_object_get(check, "spec");
    json_object_update(row, json_object_get(check, "subclouds"));
    json_put_text(row, "select", json_get_text(spec, "select"));
    json_put_text(row, "enforce", json_get_text(spec, "enforce"));
    return row;
}

void check_print_list(const json_t *checks)
{
    static const struct column columns[] = {
        {"NAME", "name", CELL_TEXT},       {"KIND", "kind", CELL_TEXT},
        {"IN-SYNC", "in-sync", CELL_TEXT}, {"OUT-OF-SYNC", "out-of-sync", CELL_TEXT},
        {"UNKNOWN", "unknown", CELL_TEXT}, {"ENFORCE", "enforce", CELL_TEXT},
        {"SELECT", "select", CELL_TEXT},   {0},
    };
    table_print_list(columns, checks, check_row);
}

static void print_more(size_t count, const char *noun)
{
    if (count > 0)
        print_line("  (and %s; `-o json` has all)", count_of(count, noun).text);
}

/* The terminal would get a tab as one space, which hides how a line is indented. */
static void print_indented(const char *line, size_t length)
{
    fputs(length > 0 ? "  " : "", stdout);
    for (; length > 0 && *line == '\t'; line++, length--)
        fputs(TAB_AS_SPACES, stdout);
    print_line("%.*s", (int)length, line);
}

static void print_block(const char *title, const char *text)
{
    putchar('\n');
    print_span(TONE_STRONG, "%s:", title);
    putchar('\n');
    size_t lines = 0;
    for (const char *end; *text; text = *end ? end + 1 : end) {
        end = strchrnul(text, '\n');
        if (lines++ < CHECK_LINES_SHOWN_MAX)
            print_indented(text, (size_t)(end - text));
    }
    print_more(lines > CHECK_LINES_SHOWN_MAX ? lines - CHECK_LINES_SHOWN_MAX : 0, "more line");
}

static void print_templates(json_t *templates)
{
    size_t shown = 0;
    const char *name;
    json_t *text;
    json_object_foreach(templates, name, text) {
        if (shown == CHECK_FILES_SHOWN_MAX || !json_is_string(text))
            continue;
        char *title = xasprintf("Template %s", name);
        print_block(title, json_string_value(text));
        free(title);
        shown++;
    }
    print_more(json_object_size(templates) - shown, "more template");
}

/* Texts of many lines come after the rest: in YAML, one tab would make them a line of escapes. */
static void print_spec(json_t *spec)
{
    json_t *rest = json_copy(spec);
    const char *content = json_get_text_or(spec, "content", "");
    bool content_is_apart = strchr(content, '\n') != NULL;
    size_t sources = json_object_size(json_object_get(spec, "sources"));
    if (sources > CHECK_FILES_SHOWN_MAX)
        json_put(rest, "sources", json_sprintf("(%s)", count_of(sources, "file").text));
    if (content_is_apart)
        json_object_del(rest, "content");
    json_object_del(rest, "templates");
    json_object_del(rest, "tree"); /* A folder's listing, which `sources` sums up. */

    struct buf text = {0};
    yaml_write(&text, rest);
    print_block("Spec", buf_text(&text));
    buf_fini(&text);
    json_decref(rest);
    if (content_is_apart)
        print_block("Content", content);
    print_templates(json_object_get(spec, "templates"));
}

static void print_troubled(const json_t *check)
{
    static const struct column columns[] = {
        {"SUBCLOUD", "subcloud", CELL_TEXT},
        {"STATUS", "status", CELL_STATE},
        {"OBSERVED", "observed_at", CELL_TIME},
        {"REASON", "reason", CELL_TEXT},
        {0},
    };
    const json_t *listed = json_object_get(check, "not_in_sync");
    const json_t *counts = json_object_get(check, "subclouds");
    if (json_array_size(listed) > 0)
        putchar('\n');
    table_print_list(columns, listed, NULL);
    int64_t unlisted = json_get_int(counts, "out-of-sync", 0) + json_get_int(counts, "unknown", 0) -
                       (int64_t)json_array_size(listed);
    if (unlisted > 0)
        print_line("Not shown: %s. See `muster subcloud list --check %s --status STATUS`.",
                   count_of((uint64_t)unlisted, "more subcloud").text,
                   json_get_text_or(check, "name", ""));
}

void check_print(json_t *check)
{
    static const struct column fields[] = {
        {"Name", "name", CELL_TEXT},
        {"In sync", "in-sync", CELL_TEXT},
        {"Out of sync", "out-of-sync", CELL_TEXT},
        {"Unknown", "unknown", CELL_TEXT},
        {0},
    };
    json_t *row = check_row(check);
    record_print(fields, row);
    json_decref(row);
    if (json_is_object(json_object_get(check, "spec")))
        print_spec(json_object_get(check, "spec"));
    print_troubled(check);
}
