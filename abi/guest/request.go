package guest

import (
	"bytes"
	"encoding/json"
	"fmt"

	"github.com/bulkhead/bulkhead/abi"
)

// Request sends the host a JSON object with an "op", and returns the JSON of
// its answer. If the host refuses, the error is an [*abi.Refusal]. Outside the
// sandbox there is no host, and every request is refused as unsupported.
func Request(request []byte) ([]byte, error) {
	answer := exchange(request)
	if !bytes.HasPrefix(answer, []byte(`{"error":`)) {
		return answer, nil
	}
	var refused struct{ Error abi.Refusal }
	if err := json.Unmarshal(answer, &refused); err != nil {
		return nil, fmt.Errorf("cannot read the host's refusal: %w", err)
	}
	return nil, &refused.Error
}
