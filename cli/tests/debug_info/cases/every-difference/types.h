// a.cpp defines FIRST and b.cpp does not. Each type differs in one way.
#ifdef FIRST
#define PICK(first, second) first
#else
#define PICK(first, second) second
#endif

struct Base { int b; };
struct Other { int o; };

struct Renamed { int PICK(left, right); };
struct Longer { PICK(long, long long) value; };
struct Qualified { PICK(const char, char) *text; };
struct Pointee { PICK(Base, Other) *target; };
struct Bounds { int grid[PICK(2, 3)][PICK(3, 2)]; };
struct Callback { void (*call)(int, PICK(int, float)); };
struct MemberPointer { int PICK(Base, Other)::*member; };
struct Bits { unsigned low : PICK(3, 4), high : PICK(5, 4); };
PICK(struct, union) Kind { int only; };
struct Inherits : PICK(virtual, ) Base { int own; };
struct Passed { int fd; PICK(~Passed() {}, ) };
struct alignas(PICK(8, 16)) Aligned { char bytes[16]; };

#ifdef FIRST
#pragma pack(push, 1)
#endif
struct Packed { char tag; int value; };
#ifdef FIRST
#pragma pack(pop)
#endif

enum Negative { Low = PICK(-1, -2) };
enum class Huge : unsigned long { Top = PICK(~0ul, ~0ul >> 1) };
enum class Underlying : PICK(int, unsigned) { Only };

struct Slots {
  virtual void PICK(open, close)() {}
  virtual void PICK(close, open)() {}
};
struct Overloads {
  virtual void put(PICK(int, long)) {}
  virtual void put(PICK(long, int)) {}
};

// It has no identifier in a.cpp, which holds its key function.
struct Keyed {
  virtual void key();
  PICK(int, long double) state;
};

typedef struct { PICK(int, float) value; } Unnamed;

namespace outer {
template <class T, int N> struct Box {
  struct Lid { PICK(T, unsigned) hinges[N]; } lid;
};
}

inline int with_local(int n) {
  struct Local { PICK(int, unsigned) count; };
  volatile Local local{};
  return local.count + n;
}

// Only the root cause is reported, unless the container's own layout changes.
struct HoldsRenamed { Renamed inner; };
struct HoldsPacked { Packed inner; };

#define VARIABLES \
  Renamed renamed; Longer longer; Qualified qualified; Pointee pointee; Bounds bounds; Callback callback; \
  MemberPointer member_pointer; Bits bits; Kind kind; Inherits inherits; Passed passed; Aligned aligned; \
  Packed packed; Negative negative; Huge huge; Underlying underlying; Slots slots; Overloads overloads; \
  Keyed keyed; Unnamed unnamed; outer::Box<int, 2> box; HoldsRenamed holds_renamed; HoldsPacked holds_packed; \
  int (*local)(int) = with_local;
