/* The verdict of the kind `directory`, which names the first few entries that differ in each way.
 */
#ifndef CHECKS_DIRECTORY_JUDGE_H
#define CHECKS_DIRECTORY_JUDGE_H
#include "checks/check.h"

void directory_judge(json_t *spec, json_t *facts, int64_t wall_ms, struct verdict *verdict);
#endif
