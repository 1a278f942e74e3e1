package testenv

import (
	"net"
	"testing"
	"time"
)

// ReserveAddr returns a loopback address for a child process to listen on.
//
// A port that is merely free can go to another listener or an outgoing
// connection before the child binds it. So one accepted connection stays open
// on it until the test ends: the kernel then picks it for nobody, while a server
// that asks for it with SO_REUSEADDR, as Go, Node and moto do, still gets it.
func ReserveAddr(t testing.TB) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	addr := listener.Addr().String()
	client, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = client.Close() })
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = accepted.Close() })
	return addr
}

// WaitForPort waits until something listens on addr.
func WaitForPort(t testing.TB, addr string) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); ; time.Sleep(10 * time.Millisecond) {
		conn, err := net.Dial("tcp", addr)
		if err == nil {
			_ = conn.Close()
			return
		}
		if time.Now().After(deadline) {
			t.Fatal(err)
		}
	}
}
