/* A share of some total, written as a count ("5") or as a percentage ("10%", "0.5%"). */
#ifndef CORE_SPEC_SHARE_H
#define CORE_SPEC_SHARE_H
#include "base/json.h"

struct share {
    uint64_t amount; /* A count, or hundredths of a percent. */
    bool is_percentage;
};

/* Read what a person wrote. Returns the canonical form, which is an integer or a text that ends in
 * '%'; or NULL. */
json_t *share_read(const char *text, int64_t count_max, struct error *err);

/* The share that a canonical value stands for. NULL is a count of 0. */
struct share share_decode(const json_t *value);

/* How many of `total` that is. A count stays as it is. */
size_t share_rounded_up(struct share share, size_t total);
size_t share_rounded_down(struct share share, size_t total);
#endif
