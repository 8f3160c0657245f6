#include "shared.h"
int seed() { return 1; }
int first() { return outer(Lazy<int>::value); }
__attribute__((weak)) int hook() { return 1; }
