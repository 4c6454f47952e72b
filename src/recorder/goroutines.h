/* Adds the goroutines of each process to the profile of a dump. */
#pragma once

#include "recorder/tree.h"

/** List and name them in the profile of @sum, or warn of why not. Stops nothing. */
void goroutines_add(const struct tree *tree, const struct sum *sum);
