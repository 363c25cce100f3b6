/* dpkg's status file, then '|' and an entry of its journal. Any content gives facts. */
#include "fuzz.h"
#include "probes/package/dpkg.h"

/* The copies that are installed. */
static json_t *look_for(const struct root *root, const char *name)
{
    struct error err = {0};
    json_t *facts = dpkg_look(root, name, &err);
    json_t *installed = json_incref(json_object_get(facts, "installed"));
    assert(succeeded(facts, &err) && json_is_array(installed));
    for (size_t i = 0; i < json_array_size(installed); i++) {
        json_t *copy = json_array_get(installed, i);
        assert(json_get_text(copy, "version") && json_get_text(copy, "arch"));
    }
    json_decref(facts);
    return installed;
}

void fuzz(struct input input)
{
    const char *bar = memchr(input.bytes, '|', input.length);
    size_t status_length = bar ? (size_t)(bar - input.bytes) : input.length;
    size_t event_log_at = status_length + (bar != NULL);
    scratch_write(DPKG_STATUS, input.bytes, status_length);
    scratch_write("/var/lib/dpkg/updates/0000", input.bytes + event_log_at,
                  input.length - event_log_at);
    struct root root;
    int rc = root_init(&root, scratch_folder(), &(struct error){0});
    assert(rc == 0);

    json_t *all = look_for(&root, "curl"), *one = look_for(&root, "curl:amd64");
    json_t *of_amd64 = json_array(), *copy;
    size_t i;
    json_array_foreach(all, i, copy) {
        if (text_equal(json_get_text(copy, "arch"), "amd64"))
            json_array_append(of_amd64, copy);
    }
    assert(json_equal(one, of_amd64));
    json_decref(of_amd64);
    json_decref(one);
    json_decref(all);
    root_fini(&root);
}
