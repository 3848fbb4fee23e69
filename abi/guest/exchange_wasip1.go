package guest

import "unsafe"

//go:wasmimport bulkhead_v1 request
func hostRequest(request *byte, length uint32) uint32

//go:wasmimport bulkhead_v1 response
func hostResponse(into *byte)

func exchange(request []byte) []byte {
	answer := make([]byte, hostRequest(unsafe.SliceData(request), uint32(len(request))))
	hostResponse(unsafe.SliceData(answer))
	return answer
}
