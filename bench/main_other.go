//go:build !linux

package main

import "log"

func main() { log.Fatal("bench: it needs Linux, for epoll and for the CPU clocks of other processes") }
