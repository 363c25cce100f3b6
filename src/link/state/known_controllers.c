#include "link/state/known_controllers.h"

#include <stdlib.h>
#include <string.h>

#include "sys/file.h"
#include "sys/net.h"

/* Room for the longest DNS name and a port. A longer address is ignored. */
#define ADDRESS_BYTES_MAX 300

/* Room for two full lists. A larger file counts as damaged. */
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
            if (place < KNOWN_CONTROLLERS_ADDRESSES_MAX && is_address(json_string_value(item)))
                json_array_append(list, item);
        }
        json_put(lists, list_names[i], list);
    }
    return lists;
}

void known_controllers_init(struct known_controllers *controllers,
                            const struct credentials *credentials)
{
    struct error ignored;
    struct buf text = {0};
    json_t *document = NULL;
    char *path = xasprintf("%s/" CONTROLLERS_FILE, credentials->folder);
    if (credentials->certificate && file_read(path, FILE_BYTES_MAX, &text, &ignored) == 0)
        document = json_parse(buf_text(&text), text.length, &ignored);
    *controllers = (struct known_controllers){.lists = read_lists(document)};
    json_decref(document);
    buf_fini(&text);
    free(path);
}

void known_controllers_fini(struct known_controllers *controllers)
{
    json_decref(controllers->lists);
}

bool known_controllers_replace(struct known_controllers *controllers, const json_t *message)
{
    json_t *lists = read_lists(message);
    bool has_changed = !json_equal(lists, controllers->lists);
    json_decref(controllers->lists);
    controllers->lists = lists;
    return has_changed;
}

bool known_controllers_are_stored(const struct known_controllers *controllers,
                                  const struct credentials *credentials)
{
    struct known_controllers stored;
    known_controllers_init(&stored, credentials);
    bool same = json_equal(stored.lists, controllers->lists);
    known_controllers_fini(&stored);
    return same;
}

json_t *known_controllers_addresses(const struct known_controllers *controllers,
                                    json_t *joined_with)
{
    json_t *all = json_copy(joined_with), *item;
    for (size_t i = 0; i < ARRAY_LEN(list_names); i++) {
        size_t place;
        json_array_foreach(json_object_get(controllers->lists, list_names[i]), place, item) {
            if (!json_list_has(all, json_string_value(item)))
                json_array_append(all, item);
        }
    }
    return all;
}
