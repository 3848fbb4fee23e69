package size

import (
	"bytes"
	"errors"
	"io"
	"os"

	"github.com/bulkhead/bulkhead/internal/problem"
)

// TooLarge is the error of a file that is past a limit.
func TooLarge(limit Bytes) error {
	return problem.Limit.New("it is larger than the limit of %s", limit).Hint("check that it is the right file; split one that holds many objects")
}

// ReadAll reads a stream, up to a limit. expected is its likely size. Errors leave out the file's name.
func ReadAll(r io.Reader, expected int64, limit Bytes) ([]byte, error) {
	if expected > int64(limit) {
		return nil, TooLarge(limit)
	}
	data := bytes.NewBuffer(make([]byte, 0, expected+bytes.MinRead))
	if _, err := data.ReadFrom(io.LimitReader(r, int64(limit)+1)); err != nil {
		if failed, ok := errors.AsType[*os.PathError](err); ok {
			err = failed.Err
		}
		return nil, err
	}
	if data.Len() > int(limit) {
		return nil, TooLarge(limit)
	}
	return data.Bytes(), nil
}

// ReadFile is like [ReadAll], for a file that the user named.
func ReadFile(name string, limit Bytes) ([]byte, error) {
	file, err := os.Open(name)
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, errors.Unwrap(err)
	}
	return ReadAll(file, info.Size(), limit)
}
