// Command relay adds a round-trip time to connections to a port of 127.0.0.1.
// It prints the port that it listens on, and ends when its input does.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"gatekeeper/internal/testkit/relay"
)

func main() {
	port := flag.Int("port", 0, "the server's port")
	roundTrip := flag.Duration("rtt", 0, "the time to add")
	flag.Parse()
	r, err := relay.Start("127.0.0.1:0", fmt.Sprintf("127.0.0.1:%d", *port), *roundTrip)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(r.Port())
	_, _ = io.Copy(io.Discard, os.Stdin)
}
