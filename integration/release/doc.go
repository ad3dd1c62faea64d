// Package release checks klink as a newcomer meets it: how it installs, what it links, what it exports, and
// whether the manual's code compiles. It needs no broker.
package release
