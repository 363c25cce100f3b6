/* The first step of each probe. They gather facts, in the shapes that the kinds in src/checks
 * describe, and judge nothing. */
#ifndef STARLINGX_PROBES_PROBES_H
#define STARLINGX_PROBES_PROBES_H
#include "starlingx/client/operation.h"

stx_step probe_availability, probe_certificate;
stx_step probe_load, probe_patches;
stx_step probe_kubernetes, probe_kube_rootca;
stx_step probe_firmware;

#endif
