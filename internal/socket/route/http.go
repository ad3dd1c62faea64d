package route

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
)

// maxHTTPReply limits the status lines and the headers of a proxy's reply. A usual one has less than 1 KiB.
const maxHTTPReply = 16 << 10

// requestHTTP sends CONNECT, and returns nil once the tunnel is open.
func (p Path) requestHTTP(conn net.Conn) *refusal {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: p.target}, Host: p.target,
		Header: http.Header{"User-Agent": {"klink"}},
	}
	if login := p.proxy.login; login != nil {
		password, _ := login.Password()
		credentials := base64.StdEncoding.EncodeToString([]byte(login.Username() + ":" + password))
		request.Header.Set("Proxy-Authorization", "Basic "+credentials)
	}
	limited := &io.LimitedReader{R: singleBytes{conn}, N: maxHTTPReply}
	status, err := exchange(request, conn, bufio.NewReader(limited))
	switch {
	case err != nil && limited.N == 0:
		return &refusal{notAProxy, fmt.Sprintf("more than %d KiB of headers", maxHTTPReply>>10)}
	case err != nil:
		return &refusal{notAProxy, "something other than HTTP"}
	case status/100 == 2:
		return nil
	default:
		return &refusal{httpReason(status), strings.TrimSpace(fmt.Sprintf("%d %s", status, http.StatusText(status)))}
	}
}

// exchange sends request, and returns the status of the final reply.
func exchange(request *http.Request, w io.Writer, r *bufio.Reader) (status int, err error) {
	if err := request.Write(w); err != nil {
		return 0, err
	}
	for {
		// The body is not closed, because Close would read it. The bytes after the headers of a 2xx reply come from
		// the broker (RFC 9110, section 9.3.6).
		reply, err := http.ReadResponse(r, request) //nolint:bodyclose // See above.
		if err != nil {
			return 0, err
		}
		if reply.StatusCode/100 != 1 {
			return reply.StatusCode, nil
		}
	}
}

func httpReason(status int) reason {
	switch status {
	case http.StatusProxyAuthRequired, http.StatusUnauthorized: // tinyproxy answers a wrong password with 401.
		return loginRefused
	case http.StatusBadGateway, http.StatusGatewayTimeout:
		return targetUnreachable
	case http.StatusRequestTimeout, http.StatusTooManyRequests:
		return proxyError
	case http.StatusForbidden:
		return forbidden
	case http.StatusNotImplemented, http.StatusHTTPVersionNotSupported:
		return notAProxy
	}
	if status/100 == 5 {
		return proxyError
	}
	return notAProxy
}

// singleBytes reads one byte at a time, so that a bufio.Reader cannot read past the end of the headers.
type singleBytes struct{ r io.Reader }

func (s singleBytes) Read(p []byte) (int, error) { return s.r.Read(p[:min(len(p), 1)]) }
