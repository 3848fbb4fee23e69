package sandbox

import "github.com/bulkhead/bulkhead/internal/size"

func addressSpaceCap() size.Bytes { return 0 }
