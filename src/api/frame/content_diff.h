/* Diffs of the content that checks want their files to have, before and after a change. */
#ifndef API_FRAME_CONTENT_DIFF_H
#define API_FRAME_CONTENT_DIFF_H
#include "base/json.h"
#include "sys/file_store.h"

/* `changes` is a list of {section, name, action, keys, before, after}, of which the last two are
 * stored specs, or absent. Each change of a check whose `content`, `templates`, `sources` or `tree`
 * differ gains "diffs": [{path, diff} or {path, summary}]. Templates are compared unexpanded, so no
 * secret shows. text_diff.h has the bounds, and a summary counts the files that they leave out.
 *
 * `contents`, or NULL, stands in for files that are not stored. Under a file's SHA-256 it has its
 * text, {content_base64} if that is not UTF-8, or just its size.
 *
 * This blocks, so it is for the pool. It only reads `before`, `after` and `contents`. */
void content_diffs_add(struct file_store *files, json_t *changes, json_t *contents);

/* Fail unless `contents`, which a client has sent, has that form, and each content its digest. */
int content_diffs_check_contents(json_t *contents, struct error *err);
#endif
