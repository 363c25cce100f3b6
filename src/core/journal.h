/* The event log. */
#ifndef CORE_JOURNAL_H
#define CORE_JOURNAL_H
#include <stdint.h>

struct journal {
    uint64_t next_seq;
};
#endif
