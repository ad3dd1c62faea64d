//go:build !unix

package main

import "log"

func main() { log.Fatal("bench: the selector needs a Unix system") }
