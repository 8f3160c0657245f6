// One of each kind of instruction that C can give.
#include <stdarg.h>
typedef int Four __attribute__((vector_size(16)));
static int chosen(void) { return 1; }
static void *resolve(void) { return chosen; }
int resolved(void) __attribute__((ifunc("resolve")));
int external(int, ...);

double everything(int *p, Four a, Four b, double real, __int128 wide, int n, ...) {
  static void *targets[] = {&&first, &&second};
  va_list rest;
  va_start(rest, n);
  int next = va_arg(rest, int);
  va_end(rest);
  Four mixed = __builtin_shufflevector(a, b, 1, 5, 2, 3) + (a < b);
  mixed[n & 3] = next;
  __asm__ goto("jmp %l0" : : : : first);
  __atomic_compare_exchange_n(p, &next, 3, 0, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST);
  __atomic_fetch_add((int *)__builtin_assume_aligned(p, 16), 1, __ATOMIC_ACQUIRE);
  __atomic_thread_fence(__ATOMIC_SEQ_CST);
  switch (*p) { case 1: resolved(); case 7: resolved(); break; case 90: return -real; }
  goto *targets[n];
second:
  return resolved() + (wide > ((__int128)1 << 100));
first:
  return mixed[next] + external(n, real);
}
