#include "types.h"
namespace b { VARIABLES }
int main() { return 0; }
