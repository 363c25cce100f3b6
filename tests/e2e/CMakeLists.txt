# The FIPS test builds its own. This one is only compiled, so that warnings and clang-tidy see it.
add_library(approved_provider OBJECT data/approved_provider.c)
