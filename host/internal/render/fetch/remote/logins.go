package remote

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"syscall"

	"github.com/docker/cli/cli/config"
	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
)

// helmLogins are the credentials from `helm registry login`, which keeps them in Docker's format.
type helmLogins struct{}

func helmLoginsFile() string {
	settings, _ := os.UserConfigDir() // with no home, there is no file
	if runtime.GOOS == "darwin" {
		settings = filepath.Join(settings, "..", "Preferences")
	}
	folder := cmp.Or(os.Getenv("HELM_CONFIG_HOME"), filepath.Join(cmp.Or(os.Getenv("XDG_CONFIG_HOME"), settings, os.DevNull), "helm"))
	return cmp.Or(os.Getenv("HELM_REGISTRY_CONFIG"), filepath.Join(folder, "registry", "config.json"))
}

func (helmLogins) Resolve(registry authn.Resource) (authn.Authenticator, error) {
	file, err := os.Open(helmLoginsFile())
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) {
		return authn.Anonymous, nil
	} else if err != nil {
		return nil, err
	}
	defer file.Close()
	logins, err := config.LoadFromReader(file)
	if err != nil { // its text may quote a password
		return nil, fmt.Errorf("%s does not parse", file.Name())
	}
	host := registry.RegistryStr()
	if host == name.DefaultRegistry || host == "registry-1.docker.io" {
		host = authn.DefaultAuthKey
	}
	login, err := logins.GetAuthConfig(host)
	if err != nil || login.Password+login.IdentityToken+login.RegistryToken == "" {
		return authn.Anonymous, err
	}
	return authn.FromConfig(authn.AuthConfig{Username: login.Username, Password: login.Password, IdentityToken: login.IdentityToken, RegistryToken: login.RegistryToken}), nil
}
