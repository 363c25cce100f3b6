/* Any YAML document. What is read can be written, and reads back the same. */
#include "formats/yaml.h"

#include "fuzz.h"

#define NODES_WRITTEN_MAX 10000 /* A few aliases can stand for millions. */

static bool fits(json_t *node, size_t *nodes_left)
{
    if ((*nodes_left)-- == 0)
        return false;
    const char *key;
    json_t *child;
    json_object_foreach(node, key, child) {
        if (!fits(child, nodes_left))
            return false;
    }
    for (size_t i = 0; i < json_array_size(node); i++) {
        if (!fits(json_array_get(node, i), nodes_left))
            return false;
    }
    return true;
}

static void expect_round_trip(json_t *root)
{
    struct buf text = {0};
    yaml_write(&text, root);
    struct yaml_file *again = yaml_file_parse("f", text.data, text.length, &(struct error){0});
    assert(again && json_equal(yaml_file_root(again), root));
    yaml_file_free(again);
    buf_fini(&text);
}

void fuzz(struct input input)
{
    struct error err = {0};
    struct yaml_file *file = yaml_file_parse("f", input.bytes, input.length, &err);
    assert(file || text_starts_with(err.text, "f:"));
    if (succeeded(file, &err) && fits(yaml_file_root(file), &(size_t){NODES_WRITTEN_MAX}))
        expect_round_trip(yaml_file_root(file));
    yaml_file_free(file);
}
