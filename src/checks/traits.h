/* What only some kinds of check have to tell the core: those that look at a certificate, and those
 * that fix a StarlingX subcloud. */
#ifndef CHECKS_TRAITS_H
#define CHECKS_TRAITS_H
#include <stdbool.h>
#include <stdint.h>

enum ONE_BYTE expiry { EXPIRY_NONE, EXPIRY_SOON, EXPIRY_PAST };

/* The certificate that sets a verdict's date. {0} if the facts show none. */
struct certificate_verdict {
    enum expiry expiry;
    int64_t expires_wall_ms;
    char name[200];
};

struct certificate_traits {
    /* The certificate cannot be renewed while its target is offline, so the last known expiry
     * raises the alarms then too. */
    bool expires_offline;
    bool fix_is_dated; /* The fix writes dates that come from the controller's clock. */
};

/* What the kind's fix does through a StarlingX subcloud's API. The last two say which options
 * (core/spec/starlingx.h) it takes. */
struct starlingx_traits {
    bool needs_issuer; /* It signs with the subcloud's `issuer`. */
    bool finalizes;    /* The subcloud may keep it open, to be able to undo it, until told. */
    bool updates_hosts;
    bool makes_root;
};
#endif
