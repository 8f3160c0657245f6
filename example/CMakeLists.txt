cmake_minimum_required(VERSION 3.21)
project(server C)

add_library(protocol STATIC request.c header.c)
add_executable(server http.c)
target_link_libraries(server protocol)
