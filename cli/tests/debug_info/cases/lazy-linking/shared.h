// a.cpp and b.cpp both emit `outer`. Only b.cpp's copy calls `inner`, and a.cpp's copy wins.
inline int inner(int n) {
  struct Scratch { int value; };
  Scratch scratch{n};
  return scratch.value;
}

inline int outer(int n) {
#ifdef CALLS_INNER
  return inner(n);
#else
  return n;
#endif
}

// Each unit has an initialiser for it, and only the first is linked.
int seed();
template <class T> struct Lazy { static int value; };
template <class T> int Lazy<T>::value = seed();
