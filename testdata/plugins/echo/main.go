// Echo is a plugin for the conformance vectors, and uses no SDK. It logs its input
// in quotes, and answers with the files stdout and status.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
)

func main() {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Fprintf(os.Stderr, "%q", input)
	output, err := os.ReadFile("stdout")
	if err != nil {
		log.Fatal(err)
	}
	status, err := os.ReadFile("status")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(string(output))
	os.Exit(int(status[0] - '0'))
}
