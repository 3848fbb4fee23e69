package git

import "testing"

func TestARepositoryHasOneNameAndNoLogin(t *testing.T) {
	for _, address := range []string{
		"https://git.example.com/acme/shop", "https://ci:token@Git.Example.com:8443/acme/shop.git/", "https://ci:to/k#e@n@git.example.com/acme/shop",
		"https://git.example.com/acme/shop?token=x", "git@git.example.com:acme/shop.git", "ssh://git@git.example.com:22/acme/shop", "git.example.com:/acme/shop",
	} {
		if got := RepositoryName(address); got != "git.example.com/acme/shop" {
			t.Errorf("%s gives %s", address, got)
		}
	}
	if got := RepositoryName("/srv/shop.git"); got != RepositoryName("file:///srv/shop") || got != "/srv/shop" {
		t.Errorf("a path gives %s", got)
	}
}
