//go:build !wasip1

package guest

import "github.com/bulkhead/bulkhead/abi"

func exchange([]byte) []byte {
	return []byte(`{"error":{"code":"` + abi.CodeUnsupported + `","message":"there is no host outside the sandbox"}}`)
}
