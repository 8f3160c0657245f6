struct request {
    const char *name;
    unsigned name_length;
    unsigned long value;
};

int read_request(const char *line, struct request *request);
int parse_header(const char *line, struct request *request);
