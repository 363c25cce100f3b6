/* What the commands of different resources have in common. */
#ifndef CLI_FRAME_RESOURCE_H
#define CLI_FRAME_RESOURCE_H
#include "cli/frame/command.h"
#include "cli/output/table.h"

/* One object of the API. */
struct api_object {
    char route[2 * NAME_LENGTH_MAX + 64];
    char title[2 * NAME_LENGTH_MAX + 32]; /* For people: "host berlin-1/db". */
};

/* The object called `name` in the collection at `route`. Refuses what is not a valid name, which
 * might lead to another route. */
int api_object_locate(struct api_object *object, const char *noun, const char *route,
                      const char *name, struct error *err);

/* A new object with the call's own flags, under their names. */
json_t *call_own_flags(const struct call *call);

/* Add "key=value" texts to a merge patch of labels; "key-" removes one. */
int labels_parse(const json_t *texts, size_t first, json_t *patch, struct error *err);

/* Append the call's flags that hold text to a route, as query parameters. */
void call_add_filters(const struct call *call, struct buf *route);

/* Print a list, with the call's flags as its filters. `nouns` is a plural. */
int resource_list(struct call *call, const char *route, const struct column *columns,
                  const char *nouns);

/* The same for a short list, which `print` is given whole. */
int resource_list_whole(struct call *call, const char *route, void (*print)(const json_t *items),
                        const char *nouns);

/* A new list of the items of every page, or NULL. */
json_t *resource_gather(struct call *call, const char *route);

/* Make a request and print its reply: as JSON, or else with `print`. Takes over `body`. */
int resource_request(struct call *call, const char *method, const char *route, json_t *body,
                     void (*print)(json_t *reply));

/* As resource_request(), for a change, which people see as "`done` TITLE." */
int resource_change(struct call *call, const char *method, const struct api_object *object,
                    json_t *body, const char *done);

/* Delete the object that the call's argument names. */
int resource_delete(struct call *call, const char *noun, const char *route, const char *done);

/* Print the reply's token alone, so that a script can capture it. */
void resource_print_token(json_t *reply);
#endif
