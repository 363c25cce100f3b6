muster_library(controller USES api core formats link store sys)
muster_program(musterd main.c controller)
