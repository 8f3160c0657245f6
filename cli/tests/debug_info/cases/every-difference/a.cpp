#define FIRST
#include "types.h"
void Keyed::key() {}
namespace a { VARIABLES }
