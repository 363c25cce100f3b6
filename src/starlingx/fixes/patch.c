/* Chooses the fix for a check of patches, by what the rollout asks and what the subcloud runs. */
#include "starlingx/fixes/fixes.h"
#include "starlingx/services/release.h"

static void choose_fix(struct stx_op *op)
{
    bool is_usm = patch_service_is_usm(op);
    if (op->fix->order.mode != FIX_MODE_FINALIZE)
        (is_usm ? fix_with_usm : fix_with_sw_patch)(op);
    else if (is_usm)
        fix_close_deployment(op);
    else
        fix_end(op, FIX_DONE); /* sw-patch has no deployments to close. */
}

void fix_patches(struct stx_op *op)
{
    patch_service_find(op, choose_fix);
}
