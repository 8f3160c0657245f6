#include "./clamp.h"
static int helper(int n) { return n * 3; }
int slow(int);
int main(int argc, char **) { return clamp(helper(argc)) + slow(argc); }
