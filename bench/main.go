//go:build unix

package main

import (
	"flag"
	"fmt"
	"log"
	"os"
)

func main() {
	if err := runRole(); err != nil {
		log.Fatal("bench: ", err)
	}
}

// runRole is the comparison itself, or one of the processes that it starts.
func runRole() error {
	if isClient() {
		return serveRounds(os.Stdin, os.Stdout)
	}
	rounds := flag.Int("rounds", 15, "rounds of each workload")
	flag.Parse()
	if *rounds < 1 {
		return fmt.Errorf("-rounds is %d, and must be at least 1", *rounds)
	}
	cells, err := compare(workloads, *rounds)
	if err != nil {
		return err
	}
	return printTable(os.Stdout, cells)
}
