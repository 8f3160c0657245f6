#include "types.h"
namespace b { Spelled spelled; Opened opened; Tight tight; Tagged tagged; Widget widget; }

static auto hide() { struct Impl { virtual void run() {} }; return Impl{}; }
static auto make() { struct Result { double large[2]; }; return Result{}; }
decltype(hide()) impl;
decltype(make()) result;
void *keep_b[] = {&impl, &result};
int main() { return 0; }
