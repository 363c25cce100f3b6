#include "cli/views/patch_view.h"

#include <string.h>

#include "cli/output/terminal.h"

#define COLUMNS_MAX 6
#define LABEL_WIDTH 16

/* `rows` is an array of arrays of texts, with the titles first. */
static void measure(json_t *rows, size_t widths[COLUMNS_MAX])
{
    size_t i, column;
    json_t *row, *cell;
    json_array_foreach(rows, i, row) {
        json_array_foreach(row, column, cell) {
            size_t width = terminal_width(json_string_value(cell));
            widths[column] = width > widths[column] ? width : widths[column];
        }
    }
}

static void print_row(json_t *row, const size_t *widths, bool is_heading)
{
    struct buf line = {0};
    size_t column, gap = 0;
    json_t *cell;
    json_array_foreach(row, column, cell) {
        size_t spare = widths[column] - terminal_width(json_string_value(cell));
        size_t before = column > 0 || is_heading ? spare / 2 : 0;
        buf_printf(&line, "%*s%s", (int)(gap + before), "", json_string_value(cell));
        gap = spare - before + 2;
    }
    print_line("%s", buf_text(&line));
    buf_fini(&line);
}

/* Takes over `rows`. */
static void print_ruled(json_t *rows)
{
    size_t widths[COLUMNS_MAX] = {0};
    measure(rows, widths);
    struct buf rule = {0};
    for (size_t column = 0; column < COLUMNS_MAX && widths[column]; column++) {
        buf_add_text(&rule, column ? "  " : "");
        for (size_t i = 0; i < widths[column]; i++)
            buf_add_char(&rule, '=');
    }
    for (size_t i = 0; i < json_array_size(rows); i++) {
        print_row(json_array_get(rows, i), widths, i == 0);
        if (i == 0)
            print_line("%s", buf_text(&rule));
    }
    buf_fini(&rule);
    json_decref(rows);
}

static const char *text_at(json_t *object, const char *key)
{
    return json_get_text_or(object, key, "-");
}

static const char *letter_at(json_t *object, const char *key)
{
    return json_get_flag(object, key) ? "Y" : "N";
}

static bool has_no_hosts(json_t *patch)
{
    return text_equal(text_at(patch, "patchstate"), "n/a");
}

void patch_print_query(json_t *patches)
{
    bool both_states = has_no_hosts(json_array_get(patches, 0));
    json_t *rows = json_pack("[[sss s* s]]", "Patch ID", "RR", "Release",
                             both_states ? "Repo State" : NULL, "Patch State");
    for (size_t i = 0; i < json_array_size(patches); i++) {
        json_t *patch = json_array_get(patches, i);
        json_array_append_new(rows, json_pack("[sss s* s]", text_at(patch, "id"),
                                              letter_at(patch, "reboot_required"),
                                              text_at(patch, "sw_version"),
                                              both_states ? text_at(patch, "repostate") : NULL,
                                              text_at(patch, "patchstate")));
    }
    print_ruled(rows);
}

static const char *currency(json_t *host)
{
    if (json_get_flag(host, "patch_failed"))
        return "Failed";
    if (json_get_flag(host, "interim_state"))
        return "Pending";
    return json_get_flag(host, "patch_current") ? "Yes" : "No";
}

void patch_print_hosts(json_t *hosts)
{
    json_t *rows = json_pack("[[ssssss]]", "Hostname", "IP Address", "Patch Current",
                             "Reboot Required", "Release", "State");
    for (size_t i = 0; i < json_array_size(hosts); i++) {
        json_t *host = json_array_get(hosts, i);
        json_array_append_new(rows, json_pack("[ssssss]", text_at(host, "hostname"),
                                              text_at(host, "ip"), currency(host),
                                              json_get_flag(host, "requires_reboot") ? "Yes" : "No",
                                              text_at(host, "sw_version"), text_at(host, "state")));
    }
    print_ruled(rows);
}

/* Nothing if `text` is NULL. Its further lines stand under its first. */
static void print_labelled(const char *label, const char *text)
{
    for (; text && *text; label = "") {
        int length = (int)strcspn(text, "\n");
        print_line("    %-*s %.*s", LABEL_WIDTH - 1, label, length, text);
        text += length + (text[length] == '\n');
    }
}

void patch_print_details(json_t *patch)
{
    print_line("%s:", text_at(patch, "id"));
    print_labelled("Release:", text_at(patch, "sw_version"));
    print_labelled("Patch State:", text_at(patch, "patchstate"));
    print_labelled("Repo State:", has_no_hosts(patch) ? text_at(patch, "repostate") : NULL);
    print_labelled("Applied For:", json_get_text(patch, "select"));
    print_labelled("Status:", json_get_text(patch, "status"));
    print_labelled("Unremovable:", letter_at(patch, "unremovable"));
    print_labelled("RR:", letter_at(patch, "reboot_required"));
    print_labelled("Summary:", json_get_text(patch, "summary"));
    print_labelled("Description:", json_get_text(patch, "description"));
    print_labelled("Install Instructions:", json_get_text(patch, "install_instructions"));
    print_labelled("Warnings:", json_get_text(patch, "warnings"));
    json_t *requires = json_object_get(patch, "requires");
    for (size_t i = 0; i < json_array_size(requires); i++)
        print_labelled(i ? "" : "Requires:", json_string_value(json_array_get(requires, i)));
    print_line("    %-*s %s payload, %s", LABEL_WIDTH - 1, "Contents:", text_at(patch, "payload"),
               count_of((uint64_t)json_get_int(patch, "size", 0), "byte").text);
    print_labelled("SHA-256:", json_get_text(patch, "sha256"));
    print_line("%s", "");
}
