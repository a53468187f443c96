/*
 * Serves the latest page of metrics at /metrics, from a thread of its own, so that no client can
 * hold up the capture. Functions that fail have already said why, and return a negative errno.
 */
#pragma once

#include <stddef.h>
#include <sys/socket.h>

struct listen_address {
	struct sockaddr_storage address;
	socklen_t size; /* 0: none was given */
};

/*
 * "9478" (on loopback), "192.0.2.7:9478" or "[::]:9478", into a struct listen_address. Returns
 * NULL, or what it expected instead.
 */
const char *server_parse_address(const char *text, void *field);

struct server;

/* Takes the port, which may need privilege. Nothing is read from it yet. */
int server_new(struct server **result, const struct listen_address *address);
/* Starts to answer, and says where. The thread has the privileges that the caller has now. */
int server_start(struct server *server);
/* Takes over the page, which came from malloc. */
void server_publish(struct server *server, char *page, size_t size);
void server_free(struct server *server);
