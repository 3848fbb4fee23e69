package download

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/bulkhead/bulkhead/internal/problem"
)

var transport = sync.OnceValue(func() *http.Transport { return newTransport(MaxSilence) })

func newTransport(maxSilence time.Duration) *http.Transport { return dialWith(maxSilence, nil) }

func dialWith(maxSilence time.Duration, control func(network, address string, _ syscall.RawConn) error) *http.Transport {
	t := http.DefaultTransport.(*http.Transport).Clone()
	dial := (&net.Dialer{Timeout: 30 * time.Second, Control: control}).DialContext
	t.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return &timedConn{conn, maxSilence}, nil
	}
	return t
}

// timedConn fails once nothing has been read or written for a time. Setting a deadline fails only on a
// closed connection, which the read or the write then reports.
type timedConn struct {
	net.Conn
	maxSilence time.Duration
}

func (c *timedConn) Read(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.maxSilence))
	return c.Conn.Read(data)
}

func (c *timedConn) Write(data []byte) (int, error) {
	_ = c.SetDeadline(time.Now().Add(c.maxSilence))
	return c.Conn.Write(data)
}

// body is a response's body. Closing it releases the request's timer.
type body struct {
	io.ReadCloser
	cancel func()
}

func (b body) Read(data []byte) (int, error) {
	n, err := b.ReadCloser.Read(data)
	return n, explain(err)
}

func (b body) Close() error {
	defer b.cancel()
	return b.ReadCloser.Close()
}

func explain(err error) error {
	switch failure, _ := errors.AsType[*net.OpError](err); {
	case errors.Is(err, io.ErrUnexpectedEOF):
		return problem.New("the download was cut off").Hint("try again")
	case errors.Is(err, os.ErrDeadlineExceeded) && (failure == nil || failure.Op != "dial"):
		return problem.New("the server has sent nothing for %s", MaxSilence).Hint("try again, or check the network and any proxy")
	}
	return err
}
