package main

import (
	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/go-containerregistry/pkg/name"
)

var imageType = cel.OpaqueType("kyverno.image")

// image is a parsed reference, as a value of CEL's.
type image struct {
	ref.Val   // its text
	reference name.Reference
}

func (image) Type() ref.Type { return imageType }

// imageLibrary has Kyverno's functions that take an image's name apart.
func imageLibrary() []cel.EnvOption {
	text := []*cel.Type{cel.StringType}
	parse := cel.UnaryBinding(func(written ref.Val) ref.Val {
		reference, err := name.ParseReference(string(written.(types.String)))
		if err != nil {
			return types.WrapErr(err)
		}
		return image{types.String(reference.Name()), reference}
	})
	options := []cel.EnvOption{
		cel.Function("image", cel.Overload("image_string", text, imageType, parse)),
		cel.Function("parseImageReference", cel.Overload("parseImageReference_string", text, imageType, parse)),
		cel.Function("isImage", cel.Overload("isImage_string", text, cel.BoolType, cel.UnaryBinding(func(written ref.Val) ref.Val {
			_, err := name.ParseReference(string(written.(types.String)))
			return types.Bool(err == nil)
		}))),
	}
	method := func(function string, result *cel.Type, call func(name.Reference) ref.Val) {
		binding := cel.UnaryBinding(func(value ref.Val) ref.Val { return call(value.(image).reference) })
		options = append(options, cel.Function(function, cel.MemberOverload("image_"+function, []*cel.Type{imageType}, result, binding)))
	}
	digest := func(r name.Reference) string { d, _ := r.(name.Digest); return d.DigestStr() }
	method("registry", cel.StringType, func(r name.Reference) ref.Val { return types.String(r.Context().RegistryStr()) })
	method("repository", cel.StringType, func(r name.Reference) ref.Val { return types.String(r.Context().RepositoryStr()) })
	method("identifier", cel.StringType, func(r name.Reference) ref.Val { return types.String(r.Identifier()) })
	method("tag", cel.StringType, func(r name.Reference) ref.Val { t, _ := r.(name.Tag); return types.String(t.TagStr()) })
	method("digest", cel.StringType, func(r name.Reference) ref.Val { return types.String(digest(r)) })
	method("containsDigest", cel.BoolType, func(r name.Reference) ref.Val { return types.Bool(digest(r) != "") })
	return options
}
