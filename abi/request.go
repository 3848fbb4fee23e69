package abi

// ImportModule is the module from which a plugin may import the functions
// request and response, to ask the host for something.
const ImportModule = "bulkhead_v1"

// Refusal is the host's answer to a request that it does not carry out. On the
// wire it is the value of the key "error".
type Refusal struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// Error returns the message.
func (r *Refusal) Error() string { return r.Message }

// The codes of a [Refusal].
const (
	// CodeInvalid means that the request, or what it carries, is malformed.
	CodeInvalid = "invalid"
	// CodeUnsupported means that the host has no such op, or not for this input.
	CodeUnsupported = "unsupported"
	// CodeLimit means that the request is past a limit that the message names.
	CodeLimit = "limit"
)
