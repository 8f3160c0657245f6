#include "shared.h"
int third() { return inner(3); }
