package program

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"syscall"
)

// pipe interrupts the command when its reader has gone.
type pipe struct {
	file      *os.File
	interrupt context.CancelCauseFunc
}

// watched returns a terminal or a file as it is.
func watched(file *os.File, interrupt context.CancelCauseFunc) io.Writer {
	if info, err := file.Stat(); err != nil || info.Mode()&(fs.ModeNamedPipe|fs.ModeSocket) == 0 {
		return file
	}
	return &pipe{file, interrupt}
}

func (p *pipe) Write(data []byte) (int, error) {
	n, err := p.file.Write(data)
	if errors.Is(err, syscall.EPIPE) {
		p.interrupt(errInterrupted)
	}
	return n, err
}
