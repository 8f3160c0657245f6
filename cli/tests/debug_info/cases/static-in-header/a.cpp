#include "clamp.h"
static int helper(int n) { return n + 1; }
int slow(int n) { return clamp(helper(n)); }
