/* What the fuzz targets share. A target states its properties with assert(). */
#ifndef FUZZ_H
#define FUZZ_H
#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/buf.h"
#include "base/error.h"
#include "base/json.h"
#include "base/rng.h"
#include "base/text.h"

struct input {
    const char *bytes; /* Not followed by a NUL, so that ASan sees a read past the end. */
    size_t length;
    char *text; /* A copy up to the first NUL, which the target may change. */
};

/* Each file of targets/ defines this. */
void fuzz(struct input input);

/* Return `ok`, having asserted that a failure came with a message fit to show and that a success
 * left the error alone. `err` starts as {0}, and is made so again. */
bool succeeded(bool ok, struct error *err);

/* Take the next line from *rest; "" after the last. */
const char *next_line(char **rest);

/* Randomness that depends on the input alone. */
struct rng rng_of(struct input input);

/* How many of the `left` bytes arrive next: mostly a few, and at least one. */
size_t next_piece(struct rng *rng, size_t left);

/* A folder of this process's own, removed when it exits. */
const char *scratch_folder(void);

/* Replace the file at `path` in that folder, making the folders on the way. */
void scratch_write(const char *path, const char *bytes, size_t length);
#endif
