#include "http.h"

int main(int count, char **arguments) {
    struct request request;
    return count == 2 && read_request(arguments[1], &request) ? 0 : 1;
}
