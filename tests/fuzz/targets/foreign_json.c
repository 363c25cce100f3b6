/* A server's reply. What jansson reads by itself is read too, and is the same in size. */
#include "base/decimal.h"
#include "base/json_foreign.h"
#include "fuzz.h"

static void try_number(const json_t *value)
{
    char *number = json_foreign_number(value);
    char *canonical = number ? decimal_canonical(number) : NULL;
    assert(!number == !canonical);
    free(canonical);
    free(number);
}

void fuzz(struct input input)
{
    struct error err = {0};
    struct buf text = {0};
    size_t values_left = JSON_FOREIGN_VALUES_MAX;
    buf_add(&text, input.bytes, input.length);
    json_t *plain = json_loads(input.text, JSON_DECODE_ANY, NULL);
    json_t *document = json_foreign_parse(&text, &values_left, &err);
    if (succeeded(document, &err)) {
        assert(values_left < JSON_FOREIGN_VALUES_MAX);
        assert(!plain || json_array_size(plain) == json_array_size(document));
        free(json_foreign_text(document));
        try_number(document);
    } else {
        assert(!plain || strlen(input.text) < input.length);
    }
    json_decref(document);
    json_decref(plain);
    buf_fini(&text);
}
