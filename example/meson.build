project('server', 'c')

protocol = static_library('protocol', 'request.c', 'header.c')
executable('server', 'http.c', link_with: protocol)
