#include "starlingx/services/alarms.h"

void fm_list_alarms(struct stx_op *op, stx_step *next)
{
    stx_op_list(op, SERVICE_FM, "/v1/alarms?include_suppress=True", "alarms", next);
}
