#include "probes/reboot/fix.h"

#include "probes/frame/execute.h"
#include "probes/frame/reboot.h"
#include "probes/reboot/need.h"

int reboot_fix(struct fix_context *context, json_t *input, struct error *err)
{
    if (json_get_flag(input, "if_needed")) {
        const char *reason;
        if (reboot_find_need(&context->host, &reason, err) < 0)
            return saving_fail_untouched(&context->saving);
        fix_add_output(context, reason ? reason : "no reboot is needed");
        if (!reason)
            return 0;
    }
    if (reboot_check(context, err) < 0)
        return saving_fail_untouched(&context->saving);
    return reboot_and_wait(context, err);
}
