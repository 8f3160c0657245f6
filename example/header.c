#include "http.h"

int parse_header(const char *line, struct request *request) {
    const char *cursor = line;
    while (*cursor != ':' && *cursor != 0)
        cursor++;
    request->name = line;
    request->name_length = cursor - line;
    request->value = 0;
    if (*cursor++ != ':')
        return 0;
#ifndef EDITED
    while (*cursor == ' ' || *cursor == '\t')
        cursor++;
    if (cursor[0] == '0' && cursor[1] == 'x') {
        for (cursor += 2; *cursor != 0; cursor++) {
            unsigned letter = (*cursor | 0x20) - 'a', digit = *cursor - '0';
            if (letter > 5 && digit > 9)
                return 0;
            request->value = request->value * 16 + (digit > 9 ? letter + 10 : digit);
        }
        return 1;
    }
#endif
    for (; *cursor >= '0' && *cursor <= '9'; cursor++)
        request->value = request->value * 10 + (*cursor - '0');
    return *cursor == 0;
}
