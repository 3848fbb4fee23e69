// A generator in C, written from docs/abi.md with no SDK. It makes a ConfigMap
// from the file greeting.txt, and reports what the host made of a request.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define HOST(name) __attribute__((import_module("bulkhead_v1"), import_name(name)))
HOST("request") int host_request(const char *request, int length);
HOST("response") void host_response(char *into);

static void print_string(const char *text) {
	putchar('"');
	for (; *text; text++) {
		printf(*text == '"' || *text == '\\' || (unsigned char)*text < ' ' ? "\\u%04x" : "%c", *text);
	}
	putchar('"');
}

int main(void) {
	char greeting[256] = "";
	FILE *file = chdir(getenv("PWD")) == 0 ? fopen("greeting.txt", "r") : NULL;
	if (file == NULL) {
		perror("greeting.txt");
		return 1;
	}
	fread(greeting, 1, sizeof greeting - 1, file);

	const char *request = "{\"op\":\"yaml\",\"texts\":[\"\"]}";
	char *answer = calloc(host_request(request, strlen(request)) + 1, 1);
	host_response(answer);

	printf("{\"apiVersion\":\"config.kubernetes.io/v1\",\"kind\":\"ResourceList\",\"items\":["
	       "{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{\"name\":\"greeting\"},\"data\":{\"text\":");
	print_string(greeting);
	printf("}}],\"results\":[{\"severity\":\"info\",\"message\":");
	print_string(answer);
	printf("}]}\n");
	return 0;
}
