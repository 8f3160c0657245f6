#include "http.h"

static unsigned rejected;

int read_request(const char *line, struct request *request) {
    if (parse_header(line, request))
        return 1;
    rejected++;
    return 0;
}

unsigned rejected_requests(void) { return rejected; }
