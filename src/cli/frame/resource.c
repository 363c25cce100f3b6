#include "cli/frame/resource.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/output/terminal.h"

int api_object_locate(struct api_object *object, const char *noun, const char *route,
                      const char *name, struct error *err)
{
    snprintf(object->route, sizeof(object->route), "%s/%s", route, name);
    snprintf(object->title, sizeof(object->title), "%s %s", noun, name);
    return name_check(noun, name, err);
}

json_t *call_own_flags(const struct call *call)
{
    json_t *flags = json_copy(call->flags);
    json_object_del(flags, "output");
    return flags;
}

int labels_parse(const json_t *texts, size_t first, json_t *patch, struct error *err)
{
    for (size_t i = first; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        const char *equals = strchr(text, '=');
        size_t length = strlen(text);
        if (!equals && (length == 0 || text[length - 1] != '-'))
            return error_invalid(err, "write %s=VALUE to set a label, or %s- to remove it", text,
                                 text);
        char *key = xstrndup(text, equals ? (size_t)(equals - text) : length - 1);
        json_put_text(patch, key, equals ? equals + 1 : NULL);
        free(key);
    }
    return 0;
}

static void add_row(void *table, json_t *item)
{
    table_add(table, item);
}

/* The items are kept as text, which takes a tenth of the memory of their values. */
static void add_element(void *context, json_t *item)
{
    struct buf *elements = context;
    buf_add_text(elements, elements->length ? ",\n" : "");
    format_json(elements, item);
}

static int list_json(struct call *call, const char *route)
{
    struct buf elements = {0};
    int rc = client_each(call->client, route, add_element, &elements, call->err);
    if (rc == 0)
        printf("[%s]\n", buf_text(&elements));
    buf_fini(&elements);
    return rc;
}

static void note_none(const char *route, const char *nouns)
{
    print_note("No %s%s.", nouns, strchr(route, '?') ? " match" : "");
}

static int list_table(struct call *call, const char *route, const struct column *columns,
                      const char *nouns)
{
    struct table table = {.columns = columns};
    int rc = client_each(call->client, route, add_row, &table, call->err);
    if (rc == 0)
        table_print(&table);
    if (rc == 0 && table.rows == 0)
        note_none(route, nouns);
    table_fini(&table);
    return rc;
}

void call_add_filters(const struct call *call, struct buf *route)
{
    for (const struct flag *flag = call->command->flags; flag && flag->name; flag++)
        route_add_query(route, flag->name, json_get_text(call->flags, flag->name));
}

int resource_list(struct call *call, const char *route, const struct column *columns,
                  const char *nouns)
{
    struct buf filtered = {0};
    buf_add_text(&filtered, route);
    call_add_filters(call, &filtered);
    int rc = call->json ? list_json(call, buf_text(&filtered))
                        : list_table(call, buf_text(&filtered), columns, nouns);
    buf_fini(&filtered);
    return rc;
}

static void add_item(void *items, json_t *item)
{
    json_array_append(items, item);
}

json_t *resource_gather(struct call *call, const char *route)
{
    json_t *items = json_array();
    if (client_each(call->client, route, add_item, items, call->err) == 0)
        return items;
    json_decref(items);
    return NULL;
}

static int list_whole(struct call *call, const char *route, void (*print)(const json_t *items),
                      const char *nouns)
{
    json_t *items = resource_gather(call, route);
    if (!items)
        return -1;
    if (json_array_size(items) > 0)
        print(items);
    else
        note_none(route, nouns);
    json_decref(items);
    return 0;
}

int resource_list_whole(struct call *call, const char *route, void (*print)(const json_t *items),
                        const char *nouns)
{
    struct buf filtered = {0};
    buf_add_text(&filtered, route);
    call_add_filters(call, &filtered);
    int rc = call->json ? list_json(call, buf_text(&filtered))
                        : list_whole(call, buf_text(&filtered), print, nouns);
    buf_fini(&filtered);
    return rc;
}

int resource_request(struct call *call, const char *method, const char *route, json_t *body,
                     void (*print)(json_t *reply))
{
    json_t *reply = client_request(call->client, method, route, body, call->err);
    json_decref(body);
    if (!reply)
        return -1;
    if (call->json)
        print_json(reply);
    else if (print)
        print(reply);
    json_decref(reply);
    return 0;
}

int resource_change(struct call *call, const char *method, const struct api_object *object,
                    json_t *body, const char *done)
{
    int rc = resource_request(call, method, object->route, body, NULL);
    if (rc == 0 && !call->json)
        print_line("%s %s.", done, object->title);
    return rc;
}

int resource_delete(struct call *call, const char *noun, const char *route, const char *done)
{
    struct api_object object;
    if (api_object_locate(&object, noun, route, call_argument(call, 0), call->err) < 0)
        return -1;
    return resource_change(call, "DELETE", &object, NULL, done);
}

void resource_print_token(json_t *reply)
{
    print_line("%s", json_get_text_or(reply, "token", ""));
}
