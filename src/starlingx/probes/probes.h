/* The first step of each probe. They gather facts, in the shapes that the kinds in src/checks
 * describe, and judge nothing. */
#ifndef STARLINGX_PROBES_PROBES_H
#define STARLINGX_PROBES_PROBES_H
#include "starlingx/client/operation.h"

#define ALARMS_PATH "/v1/alarms?include_suppress=True"

errand_step probe_availability, probe_certificate;
errand_step probe_load, probe_patches;
errand_step probe_kubernetes, probe_kube_rootca;
errand_step probe_firmware;

/* Find out whether patches are sw-patch's or USM's affair, and go on with that step. */
void choose_patch_service(struct errand *errand, errand_step *with_sw_patch, errand_step *with_usm);
#endif
