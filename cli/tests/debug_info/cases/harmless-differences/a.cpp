#define FIRST
#include "types.h"
enum class Opaque : short { Ready };
void Widget::key() {}
namespace a { Spelled spelled; Opened opened; Tight tight; Tagged tagged; Widget widget; }

// The global `Impl` here and the local one in b.cpp are unrelated, as are the two local `Result` types.
struct Impl { virtual void key(); long wide[4]; };
void Impl::key() {}
static auto make() { struct Result { int small; }; return Result{}; }
decltype(make()) result;
void *keep_a = &result;
