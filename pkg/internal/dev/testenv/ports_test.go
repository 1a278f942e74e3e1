package testenv

import (
	"net"
	"testing"
)

func TestReserveAddr_ExcludesOtherListeners(t *testing.T) {
	reserved := map[string]bool{}
	for range 100 {
		reserved[ReserveAddr(t)] = true
	}
	if len(reserved) != 100 {
		t.Fatalf("100 reservations gave %d addresses", len(reserved))
	}
	for range 5000 {
		other, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		_ = other.Close()
		if reserved[other.Addr().String()] {
			t.Fatalf("%s was given to another listener", other.Addr())
		}
	}
}

func TestReserveAddr_AcceptsNoConnection(t *testing.T) {
	addr := ReserveAddr(t)
	if conn, err := net.Dial("tcp", addr); err == nil {
		_ = conn.Close()
		t.Fatal("the reservation took a connection, so AwaitPort would not wait")
	}
	server, err := net.Listen("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	WaitForPort(t, addr)
}
