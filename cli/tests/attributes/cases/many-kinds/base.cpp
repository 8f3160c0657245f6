#include "shapes.h"
#include <stdlib.h>
#include <string.h>
int *kept;
long by_value(Big big) { return big.words[0] + big.words[7]; }
long checked(long n) { if (n < 0) throw n; return n; }
const char *skip(const char *text) { while (*text == ' ') ++text; return text; }
const char *label(int n) { return n ? "some" : "none"; }
int even(const int *p, int n) { return n ? odd(p, n - 1) + 1 : *p; }
int count_up(int *p) { return __atomic_add_fetch(p, 1, __ATOMIC_SEQ_CST); }
int sign(long n) { return n < 0 ? -1 : n > 0; }
void clear(Big *big) { memset(big, 0, sizeof *big); }
void release(void *p) { free(p); }
void keep(int *p) { kept = p; }
long corner(long n) { return Point(n, 2).sum(); }
