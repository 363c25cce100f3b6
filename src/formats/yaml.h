/* YAML files as JSON values, and back.
 *
 * Every scalar is read as text, so that 0644 and 1.10 keep their digits (base/schema.h gives them
 * types). Only an empty plain value, `~` and `null` are JSON null. What pasting leaves unseen in an
 * unquoted scalar is dropped; see yaml_pasted.h. */
#ifndef FORMATS_YAML_H
#define FORMATS_YAML_H
#include "base/json.h"

/* A file is read whole, and 100,000 subclouds take about 7 MB. A larger file is refused. */
#define YAML_FILE_BYTES_MAX ((size_t)64 << 20)
/* The reader recurses, so deeper nesting is refused. Aliases count with their own depth. */
#define YAML_DEPTH_MAX 64
/* Aliases let a small file stand for a huge value. One is refused if it exceeds this with every
 * alias written out, counting YAML_NODE_BYTES for each key and value plus its text. */
#define YAML_EXPANDED_BYTES_MAX ((size_t)256 << 20)
#define YAML_NODE_BYTES 16

/* One bad paste can put a look-alike on every line. Further warnings are left out. */
#define YAML_WARNINGS_MAX 10

struct yaml_file;

/* Errors begin "NAME:LINE:COLUMN: ". The path "-" is standard input. */
struct yaml_file *yaml_file_load(const char *path, struct error *err);
struct yaml_file *yaml_file_parse(const char *name, const char *bytes, size_t length,
                                  struct error *err);

/* Load a fleet file, where `expect: null` is the text "null": left out, it would let any value
 * pass. JSON quotes its keys, so a program's `"expect": null` stays null. */
struct yaml_file *yaml_file_load_fleet(const char *path, struct error *err);

/* Parse a file of Ansible's. Its tags !vault and !unsafe are passed over, and errors do not quote
 * what may be a password that lacks its quotes. */
struct yaml_file *yaml_file_parse_ansible(const char *name, const char *bytes, size_t length,
                                          struct error *err);

void yaml_file_free(struct yaml_file *file);

/* The content, JSON null for an empty file. The file owns it. An alias shares its anchor's value,
 * so copy a node before changing it. */
json_t *yaml_file_root(const struct yaml_file *file);

/* Whether a file that should be a mapping has neither a key nor a comment. */
bool yaml_file_is_blank(const struct yaml_file *file);

/* A list of texts, each with its place, about values that may not mean what they show. The file
 * owns it. */
json_t *yaml_file_warnings(const struct yaml_file *file);

/* Put "NAME:LINE:COLUMN: " before the text of `err`: the place of the key that err->pointer leads
 * to, else of the nearest node around it. Returns -1. */
int yaml_file_blame(const struct yaml_file *file, struct error *err);

/* That "NAME:LINE:COLUMN" for any pointer, which the caller frees. */
char *yaml_file_place(const struct yaml_file *file, const char *pointer);

/* Whether the pointer leads all the way to a node of the file. */
bool yaml_file_has(const struct yaml_file *file, const char *pointer);

/* Append `value` as one document. Text reads back unchanged; numbers and flags read back as text.
 */
void yaml_write(struct buf *out, json_t *value);
#endif
