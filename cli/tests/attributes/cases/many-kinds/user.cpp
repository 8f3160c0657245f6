#include "shapes.h"
long total(const Point *points, int n) { long all = 0; while (n--) all += points[n].sum(); return all; }
long guarded(long n) { try { return checked(n); } catch (...) { return 0; } }
long unguarded(long n) { return checked(n) + 1; }
int odd(const int *p, int n) { return n ? even(p, n - 1) + 1 : -*p; }
char first_letter(const char *text) { return *skip(text); }
const char *relabel(int n) { return label(n + 1); }
int signed_or_five(long n) { return n & 1 ? sign(n) : 5; }
long copied(const Big *big) { return by_value(*big); }
void clear_second(Big *pair) { clear(pair + 1); }
long on_stack() { Big big; clear(&big); return big.words[3]; }
void swap_in(Point *point, bool first) { point->pick(first) = 7; }
int synchronised(int *p) { return count_up(p) + 1; }
void drop(void *p) { release(p); }
void leak(int *p) { keep(p + 1); }
int device(volatile int *port) { return *port; }
int indirect(int (*callback)(int *), int *p) { return callback(p); }
long made(long n) { return Point(n, 1).sum(); }
int main() { return 0; }
