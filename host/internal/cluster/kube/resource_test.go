package kube

import "testing"

func TestPathAddressesOneObjectOrNone(t *testing.T) {
	for ref, want := range map[Ref]string{
		Secrets.Ref("shop", "db"):       "/api/v1/namespaces/shop/secrets/db",
		CRDs.Ref("", "a?b#c d"):         "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/a%3Fb%23c%20d",
		Secrets.Ref("shop", ""):         "",
		Secrets.Ref("shop", ".."):       "",
		Secrets.Ref("shop", "a/b"):      "",
		Secrets.Ref("..", "db"):         "",
		Secrets.Ref("", "db"):           "",
		Namespaces.Ref("stray", "shop"): "",
		Resource{}.Ref("", "shop"):      "",
	} {
		if got, err := ref.path(); got != want || (err == nil) != (want != "") {
			t.Errorf("%+v: got %q, %v; want %q", ref, got, err, want)
		}
	}
}
