# ThinLTO through thindb. Run `make -f Makefile -f thindb.mk`, or include this
# file at the end of the makefile.

CC := clang-22
CXX := clang++-22
AR := llvm-ar-22
override CFLAGS += -flto=thin
override CXXFLAGS += -flto=thin
override LDFLAGS += -flto=thin -fuse-ld=lld --ld-path=thindb-ld

# One database for the programs of every subfolder.
export THINDB_DIR ?= $(CURDIR)/.thindb
