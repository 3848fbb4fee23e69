//go:build !linux

package store

import "os"

func free(*os.File, int64) {}
