namespace plane {
enum class Colour : short { Red = -1, Blue };
typedef const volatile long Length;
template <class T, int N> struct Row { T cells[N][2]; };

struct Shape {
  virtual int sides() const;
  Length *length;
  unsigned flags : 3;
  Colour colour;
  Row<char, 3> name;
  int (Shape::*method)(int &, ...);
};

int measure(Shape *), measure_too(Shape *);
extern int total;

__attribute__((noinline)) inline int twice(int value) {
  struct Local { int kept; };
  volatile Local local{value};
  return 2 * local.kept;
}

#ifdef PARTNER
extern "C" int _start(Shape *shape) {
  Shape own;
  return measure(&own) + measure_too(shape) + shape->sides() + twice(total);
}
#else
int total = 3;
static int calls;
__attribute__((used)) const char *label = "shape";

int Shape::sides() const { return ++calls; }
static int inlined(Shape *shape) { return twice(shape->sides()); }

int measure(Shape *shape) {
  using plane::total;
  try {
    return inlined(shape) + total;
  } catch (int code) {
    return code;
  }
}
int measure_too(Shape *) __attribute__((alias("_ZN5plane7measureEPNS_5ShapeE")));
#endif
}
