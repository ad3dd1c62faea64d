package kdc

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/iana/errorcode"
	"github.com/jcmturner/gokrb5/v8/messages"

	"github.com/klink/klink/linkerr"
)

const (
	// attemptTimeout is short enough that a login can skip two silent KDCs within the default set-up timeout of 10 s.
	attemptTimeout = 3 * time.Second
	// maxReply is four times the largest ticket that Active Directory issues.
	maxReply    = 256 << 10
	maxDatagram = 64 << 10
)

// route is a KDC's address, and the protocol to reach it with.
type route struct{ network, addr string }

// send returns the first reply from a KDC of the realm. A refusal is a [messages.KRBError].
func (c *Client) send(ctx context.Context, realm string, request []byte) ([]byte, error) {
	addrs, err := c.config.KDCs(ctx, realm)
	if err != nil {
		return nil, Hinted(linkerr.CredentialsUnavailable,
			"set kdc for the realm under [realms] in krb5.conf; letter case counts", "%w", err)
	}
	var faults []string
	for _, via := range c.routes(realm, addrs) {
		reply, err := via.ask(ctx, request)
		var refusal messages.KRBError
		switch {
		case ctx.Err() != nil:
			return nil, fmt.Errorf("waiting for the KDC at %s: %w", via.addr, ctx.Err())
		case err != nil:
			faults = append(faults, err.Error())
		case refusal.Unmarshal(reply) != nil:
			c.lastGood[realm] = via
			return reply, nil
		case refusal.ErrorCode == errorcode.KDC_ERR_SVC_UNAVAILABLE,
			refusal.ErrorCode == errorcode.KRB_ERR_RESPONSE_TOO_BIG:
			faults = append(faults, via.addr+": "+errorcode.Lookup(refusal.ErrorCode))
		default:
			c.lastGood[realm] = via
			return nil, refusal
		}
	}
	return nil, Hinted(linkerr.CredentialsUnavailable, "check that the KDC is running, and its address in krb5.conf",
		"no KDC of the realm %s answered: %s", realm, strings.Join(faults, "; "))
}

// routes returns the routes in the order to try them. The route that last worked comes first. TCP comes before UDP,
// because large tickets need TCP.
func (c *Client) routes(realm string, addrs []string) []route {
	var routes []route
	for _, network := range []string{"tcp", "udp"} {
		for _, addr := range addrs {
			routes = append(routes, route{network, addr})
		}
	}
	if i := slices.Index(routes, c.lastGood[realm]); i > 0 {
		routes = slices.Insert(slices.Delete(routes, i, i+1), 0, c.lastGood[realm])
	}
	return routes
}

func (r route) ask(ctx context.Context, request []byte) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	conn, err := new(net.Dialer).DialContext(ctx, r.network, r.addr)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.SetDeadline(time.Unix(1, 0)) })()
	if r.network == "udp" {
		return askByDatagram(conn, request)
	}
	return askByStream(conn, request)
}

func askByDatagram(conn net.Conn, request []byte) ([]byte, error) {
	if _, err := conn.Write(request); err != nil {
		return nil, err
	}
	reply := make([]byte, maxDatagram)
	n, err := conn.Read(reply)
	return reply[:n], err
}

func askByStream(conn net.Conn, request []byte) ([]byte, error) {
	if _, err := conn.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(request))), request...)); err != nil {
		return nil, err
	}
	var size uint32
	if err := binary.Read(conn, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	if size > maxReply {
		return nil, fmt.Errorf("%s announced a reply of %d bytes, and the limit is %d",
			conn.RemoteAddr(), size, maxReply)
	}
	reply := make([]byte, size)
	_, err := io.ReadFull(conn, reply)
	return reply, err
}
