CFLAGS = -O2 -g
OBJECTS = http.o request.o header.o

server: $(OBJECTS)
	$(CC) $(CFLAGS) $(LDFLAGS) $(OBJECTS) -o $@

$(OBJECTS): http.h
