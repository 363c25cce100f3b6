/* The probe `content`, which sends the bytes of files for `muster diff`. No check has this kind,
 * and its answer is never kept as facts.
 *
 * Input: {"files": [{"path", "sha256"}]}. The digest is optional, and is that of the desired
 * content. Answer: {"files": [...]}, in the same order, each with one of these:
 *
 *   missing         true
 *   same            true: the file has that digest
 *   content_base64  the file
 *   size            of a file for which the answer has no room
 *   withheld        why the file was not read, in words */
#ifndef PROBES_CONTENT_PROBE_H
#define PROBES_CONTENT_PROBE_H
#include "probes/frame/probe.h"

json_t *content_look(const struct probe_context *context, json_t *input, struct error *err);
#endif
