struct Point {
  long x, y;
  __attribute__((noinline)) Point(long a, long b) : x(a), y(b) {}
  __attribute__((noinline)) long &pick(bool first) { return first ? x : y; }
  __attribute__((noinline)) long sum() const { return x + y; }
};
struct Big { long words[8]; };
long total(const Point *, int), by_value(Big), checked(long), guarded(long);
const char *skip(const char *), *label(int);
int even(const int *, int), odd(const int *, int), count_up(int *), sign(long);
void clear(Big *), release(void *), keep(int *);
