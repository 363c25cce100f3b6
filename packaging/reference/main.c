/* muster-reference: run by the build, and not installed. */
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "reference.h"

int main(int argc, char **argv)
{
    if (argc == 2 && text_equal(argv[1], "man")) {
        man_print();
    } else if (argc == 2 && text_equal(argv[1], "offers")) {
        offers_print();
    } else {
        fputs("Usage: muster-reference man|offers\n", stderr);
        return EXIT_FAILURE;
    }
    return fflush(stdout) == 0 && !ferror(stdout) ? EXIT_SUCCESS : EXIT_FAILURE;
}
