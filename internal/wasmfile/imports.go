package wasmfile

const importSection = 2

// Import names something that a module needs from its host.
type Import struct {
	Module, Name string

	isFunction bool
	signature  uint64
}

// Imports lists the module's imports, in their order.
func (f *File) Imports() ([]Import, error) {
	const function, table, memory, global, tag = 0, 1, 2, 3, 4
	var imports []Import
	for _, s := range f.sections {
		if s.id != importSection {
			continue
		}
		r := &reader{rest: s.body}
		for count := r.number(); count > 0 && !r.failed; count-- {
			imports = append(imports, Import{Module: string(r.sized()), Name: string(r.sized())})
			switch kind := r.byte(); kind {
			case function:
				imports[len(imports)-1].isFunction, imports[len(imports)-1].signature = true, r.number()
			case global, tag:
				r.byte()
				r.number()
			case table, memory:
				if kind == table {
					r.byte()
				}
				if flags, _ := r.byte(), r.number(); flags&1 != 0 {
					r.number() // the maximum
				}
			default:
				return nil, errDamaged
			}
		}
		if r.failed {
			return nil, errDamaged
		}
	}
	return imports, nil
}
