// Stamp is a KRM function as they are written for kpt: it goes by a comment, and reports success with no severity.
package main

import (
	"fmt"
	"io"
	"log"
	"os"
	"strings"
)

func main() {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(strings.ReplaceAll(string(input), "blank # stamp", "stamped"), "results: [{message: done}]\n")
}
