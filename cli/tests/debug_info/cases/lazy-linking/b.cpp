#define CALLS_INNER
#include "shared.h"
int second() { return outer(Lazy<int>::value); }
int hook() { return 2; }
