/* Tests of a spec's values that several kinds share: paths, addresses, URLs and pairs of keys. */
#ifndef CHECKS_VALIDATE_H
#define CHECKS_VALIDATE_H
#include <stdbool.h>

#include "base/json.h"

/* A field's `check` cannot yet test text that holds a ${variable}; it leaves that to `bind`. */
bool text_has_variable(const char *text);

/* Accept an absolute path with no ".." in it. */
int path_check(const char *path, struct error *err);

bool path_same(const char *path, const char *other);

/* Accept HOST:PORT, with an IPv6 host in brackets. */
int endpoint_check(const char *address, struct error *err);

/* Accept an http:// or https:// URL with no password in it. An error does not quote it. */
int url_check(const char *url, struct error *err);

/* Refuse a spec that has only one of a key that names files, and the key in which `muster apply`
 * records them. */
int require_filled_in(json_t *spec, const char *key, const char *filled, struct error *err);

/* Fail because a spec has both keys, and blame the second. */
int refuse_key_pair(const char *first, const char *second, struct error *err);

/* For `bind`: test a key's value, now expanded, with a function that may replace it. */
typedef int value_reader(json_t **value, struct error *err);
int spec_reread(json_t *spec, const char *key, value_reader *read, struct error *err);
#endif
