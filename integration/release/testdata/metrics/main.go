// This program needs both published modules.
package main

import _ "github.com/klink/klink/klinkprom"

func main() {}
