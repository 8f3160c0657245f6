static inline int clamp(int value) {
  int limit = 9;
#ifdef __OPTIMIZE__
  if (value < 0) {
    int limit = 0;
    return limit;
  }
#endif
  return value > limit ? limit : value;
}
