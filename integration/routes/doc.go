// Package routes tests Via and ConnectTo with microsocks, tinyproxy and a real broker. Only the proxies can resolve
// the name that the broker advertises.
package routes
