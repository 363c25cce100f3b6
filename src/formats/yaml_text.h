/* The bytes of a YAML file: their encoding, and what to say when libyaml refuses them. */
#ifndef FORMATS_YAML_TEXT_H
#define FORMATS_YAML_TEXT_H
#include <yaml.h>

#include "base/buf.h"
#include "base/error.h"

/* Read a file, or standard input for "-". Returns what errors should call it, or NULL. */
const char *yaml_text_load(const char *path, struct buf *bytes, struct error *err);

/* Turn what an editor saved into UTF-8 with no byte order mark and with a final newline. */
int yaml_text_decode(const char *name, const char *bytes, size_t length, struct buf *text,
                     struct error *err);

/* The same for text that no YAML parser will see, such as a template. Its lines come to end in a
 * line feed, as those of a `|` block do, but no final one is added. A NUL is refused. */
int yaml_text_decode_plain(const char *name, const char *bytes, size_t length, struct buf *text,
                           struct error *err);

/* JSON writes a character beyond U+FFFF as two escapes, and YAML as one. If decoded text is JSON,
 * rewrite those for libyaml. It is then JSON no longer. */
void yaml_text_join_surrogates(struct buf *text);

/* libyaml refuses a tab before a comment or on a blank line, where it means nothing. Remove those
 * from decoded text, except where they might be the content of a `|` or `>` block. */
void yaml_text_drop_idle_tabs(struct buf *text);

/* Word the failure of a parser that was reading `text`. Returns -1. */
int yaml_text_explain(const char *name, const struct buf *text, const yaml_parser_t *parser,
                      struct error *err);

/* Put "NAME:LINE:COLUMN: " before the text of `err`. Returns -1. */
int yaml_text_blame(const char *name, yaml_mark_t mark, struct error *err);
#endif
