// Prints the first address of each name, as the C library's resolver finds it.
#include <netdb.h>
#include <stdio.h>

int main(int argc, char **argv)
{
	for (int i = 1; i < argc; i++) {
		struct addrinfo *found;
		char address[64];
		int err = getaddrinfo(argv[i], NULL, NULL, &found);
		if (!err)
			err = getnameinfo(found->ai_addr, found->ai_addrlen, address, sizeof address, NULL, 0, NI_NUMERICHOST);
		printf("%s=%s\n", argv[i], err ? gai_strerror(err) : address);
	}
}
