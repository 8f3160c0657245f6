struct Pair { long first, second[3]; };
extern int outside(struct Pair, const char *);
static const struct { const char *name; int (*call)(struct Pair, const char *); } table[] = {
    {"one", outside}, {&"two"[1], 0}};
__attribute__((section("own"), weak)) long *kept;
__asm__(".globl marker\nmarker:");

void fill(struct Pair *pair, int is_full) {
  pair->first = 1;
  if (is_full) __builtin_memset(pair->second, 0, sizeof pair->second);
  else pair->second[0] = pair->second[1];
}

__attribute__((noinline)) static long *walk(long *at, unsigned steps) {
  __asm__ volatile("nop");
  return at && steps % 7 ? walk(at + *at, steps >> 1) + 1 : at;
}

unsigned char choose(struct Pair *pair, unsigned which) {
  kept = walk(&pair->first, which & 15);
  return table[which].call(*pair, table[which].name);
}
