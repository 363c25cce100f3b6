#include "link/state/known_controllers.h"

#include <stdlib.h>
#include <string.h>

#include "sys/file.h"
#include "sys/net.h"

#define DIRECTORY_FILE "controllers.json"
#define ADDRESS_BYTES_MAX 300
#define FILE_BYTES_MAX (64 << 10)

static const char *const list_names[] = {"leader", "others"};

static bool is_address(const char *text)
{
    struct error ignored;
    char *host = NULL;
    uint16_t port = 0;
    bool valid = text && strlen(text) <= ADDRESS_BYTES_MAX &&
                 net_split(text, &host, &port, &ignored) == 0 && *host && port != 0;
    free(host);
    return valid;
}

static json_t *read_lists(const json_t *document)
{
    json_t *lists = json_object();
    for (size_t i = 0; i < ARRAY_LEN(list_names); i++) {
        json_t *list = json_array(), *item;
        size_t place;
        json_array_foreach(json_object_get(document, list_names[i]), place, item) {
            if (place < DIRECTORY_ADDRESSES_MAX && is_address(json_string_value(item)))
                json_array_append(list, item);
        }
        json_put(lists, list_names[i], list);
    }
    return lists;
}

void directory_init(struct directory *directory, const struct identity *identity)
{
    struct error ignored;
    struct buf text = {0};
    json_t *document = NULL;
    char *path = xasprintf("%s/" DIRECTORY_FILE, identity->folder);
    if (identity->certificate && file_read(path, FILE_BYTES_MAX, &text, &ignored) == 0)
        document = json_parse(buf_text(&text), text.length, &ignored);
    *directory = (struct directory){.lists = read_lists(document)};
    json_decref(document);
    buf_fini(&text);
    free(path);
}

void directory_fini(struct directory *directory)
{
    json_decref(directory->lists);
}

void directory_replace(struct directory *directory, const json_t *message)
{
    json_t *lists = read_lists(message);
    directory->unsaved |= !json_equal(lists, directory->lists);
    json_decref(directory->lists);
    directory->lists = lists;
}

int directory_save(struct directory *directory, const struct identity *identity, struct error *err)
{
    if (!directory->unsaved)
        return 0;
    char *path = xasprintf("%s/" DIRECTORY_FILE, identity->folder);
    char *text = json_dumps(directory->lists, JSON_INDENT(2));
    int rc = identity->save(path, text, strlen(text), 0600, err);
    directory->unsaved = rc < 0;
    free(text);
    free(path);
    return rc;
}

void directory_restore(struct directory *directory, const struct identity *identity)
{
    struct error ignored;
    struct directory stored;
    directory_init(&stored, identity);
    directory->unsaved = !json_equal(stored.lists, directory->lists);
    directory_fini(&stored);
    directory_save(directory, identity, &ignored);
}

json_t *directory_addresses(const struct directory *directory, json_t *joined_with)
{
    json_t *all = json_copy(joined_with), *item;
    for (size_t i = 0; i < ARRAY_LEN(list_names); i++) {
        size_t place;
        json_array_foreach(json_object_get(directory->lists, list_names[i]), place, item) {
            if (!json_list_has(all, json_string_value(item)))
                json_array_append(all, item);
        }
    }
    return all;
}
