// a.cpp defines FIRST and b.cpp does not. Nothing here changes a layout.
#ifdef FIRST
typedef const int Constant;
typedef int Row[3];
struct Spelled {
  volatile Constant flags = 0;
  const Row grid[2] = {};
  void (*call)(const int, int[]);
  static int instances;
};
struct Opened { int hidden; };
#pragma pack(push, 4)
struct Tight { int value; };
#pragma pack(pop)
struct Tagged { int value; };
#else
struct Spelled {
  const volatile int flags = 0;
  const int grid[2][3] = {};
  void (*call)(int, int *);
};
struct Opened { public: int hidden; int get() { return hidden; } };
struct Tight { int value; };
class Tagged { public: int value; };
#endif

enum class Opaque : short;
struct Widget { virtual void key(); Opaque state; };
